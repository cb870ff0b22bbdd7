#include "diagnosis/verdict.hpp"

#include <algorithm>

#include "util/enum_names.hpp"

namespace commroof::diagnosis {

/// The ids of the warnings and errors. The first that has culprits names them.
static Strings alarms_in(const Findings& findings) {
  Strings alarms;
  std::optional<std::pair<std::size_t, std::string>> culprits;
  for (const Finding& finding : findings) {
    // Without a remedy, it only lists the consequences of the findings before it.
    const bool is_consequence = finding.id == FindingId::run_aborted && !finding.remedy;
    if (finding.level == Level::info || is_consequence || std::ranges::count(alarms, id_of(finding)) > 0)
      continue;
    if (!culprits && !finding.ranks.empty())
      culprits = {alarms.size(), describe_numbers("rank", finding.ranks)};
    alarms.emplace_back(id_of(finding));
  }
  if (culprits) alarms[culprits->first] += fmt::format(" ({})", culprits->second);
  return alarms;
}

/// The findings on traces bring their own words. Each job has one such finding of the level info.
static std::optional<Verdict> verdict_on_traces(const Findings& findings) {
  Strings jobs;
  Strings faults;
  Strings ids;
  for (const Finding& finding : findings) {
    if (finding.level != Level::info && !finding.headline) return std::nullopt;
    if (finding.headline) (finding.level == Level::info ? jobs : faults).push_back(*finding.headline);
    if (finding.level != Level::info) add_unique(ids, id_of(finding));
  }
  if (jobs.empty()) return std::nullopt;
  if (!faults.empty()) {
    return Verdict{Verdict::Kind::problem,
                   jobs.size() == 1
                       ? join(faults, " ")
                       : fmt::format("Not normal: {}. The traces are of {} jobs, which the findings name.",
                                     join(ids, ", "), jobs.size())};
  }
  const bool has_unread = has_finding(findings, FindingId::unread_input);
  const bool is_whole = !has_unread && !has_finding(findings, FindingId::cannot_tell) &&
                        !has_finding(findings, FindingId::incomplete_traces);
  return Verdict{is_whole ? Verdict::Kind::normal : Verdict::Kind::unknown,
                 (jobs.size() == 1 ? jobs.front()
                                   : fmt::format("No fault found in the traces of {} jobs{}.", jobs.size(),
                                                 is_whole ? "" : ", but not all can be judged")) +
                     (has_unread ? " A part of the input could not be read." : "") +
                     (jobs.size() == 1 && has_finding(findings, FindingId::incomplete_traces)
                          ? " The traces are incomplete."
                          : "")};
}

/// A server has no speed that is normal, so its verdict is its wall, unless something else is wrong.
static std::optional<Verdict> verdict_on_servers(const Findings& findings) {
  Findings walls;
  Findings others;
  for (const Finding& finding : findings)
    (has_flag(finding.id, kNamesAWall) ? walls : others).push_back(finding);
  if (walls.empty()) return std::nullopt;
  Strings sentences;
  if (const Strings alarms = alarms_in(others); !alarms.empty())
    sentences.push_back(fmt::format("Not normal: {}.", join(alarms, ", ")));
  Strings ids;
  for (const Finding& wall : walls) add_unique(ids, id_of(wall));
  sentences.push_back(walls.size() == 1 ? walls.front().headline.value()
                                        : fmt::format("Several results show a wall: {}.", join(ids, ", ")));
  for (const Finding& finding : others) {
    if (finding.id == FindingId::goodput || finding.id == FindingId::step_parts)
      sentences.push_back(finding.headline.value());
  }
  return Verdict{alarms_in(findings).empty() ? Verdict::Kind::unknown : Verdict::Kind::problem,
                 join(sentences, " ")};
}

static Verdict verdict_on_the_rest(const Findings& findings) {
  if (std::optional<Verdict> verdict = verdict_on_servers(findings)) return *verdict;
  if (std::optional<Verdict> verdict = verdict_on_traces(findings)) return *verdict;
  const Strings alarms = alarms_in(findings);
  if (alarms.size() == 1 && alarms.front() == name_of(FindingId::not_saturated))
    return {Verdict::Kind::problem, "The sweep is too short to judge the hardware."};
  if (alarms.size() == 1 && alarms.front() == name_of(FindingId::bar_unchecked))
    return {Verdict::Kind::problem, "Your bar could not be checked."};
  if (!alarms.empty()) return {Verdict::Kind::problem, fmt::format("Not normal: {}.", join(alarms, ", "))};
  if (has_finding(findings, FindingId::unread_input))
    return {Verdict::Kind::unknown, "Cannot tell, because a part of the input could not be read."};
  if (has_finding(findings, FindingId::no_failure_found))
    return {Verdict::Kind::unknown, "No crash or hang found."};
  const bool has_unjudged = has_finding(findings, FindingId::cannot_tell);
  if (has_finding(findings, FindingId::meets_bar)) {
    if (!has_unjudged) return {Verdict::Kind::normal, "Meets your bar."};
    return {Verdict::Kind::unknown, "Meets your bar, but what the bar does not cover cannot be judged."};
  }
  if (has_finding(findings, FindingId::as_expected)) {
    if (!has_unjudged) return {Verdict::Kind::normal, "Normal."};
    return {Verdict::Kind::unknown, "Some runs are normal, and the others cannot be judged."};
  }
  if (has_finding(findings, FindingId::links_healthy) && !has_unjudged)
    return {Verdict::Kind::normal, "Normal."};
  if (std::ranges::any_of(findings, [](const Finding& found) { return has_flag(found.id, kCrossedNoLink); }))
    return {Verdict::Kind::unknown, "No fault found, but the data crossed no GPU link, so none was judged."};
  return {Verdict::Kind::unknown, "Cannot tell whether this is normal."};
}

Verdict verdict_of(const Findings& findings) {
  Strings sentences;
  Findings rest;
  for (const Finding& finding : findings) {
    if (has_flag(finding.id, kLeadsTheVerdict)) {
      sentences.push_back(finding.headline.value());
    } else {
      rest.push_back(finding);
    }
  }
  Verdict verdict = verdict_on_the_rest(rest);
  if (sentences.empty()) return verdict;
  if (verdict.kind == Verdict::Kind::normal && !has_finding(findings, FindingId::as_fast_as_idle))
    verdict.kind = Verdict::Kind::unknown;
  if (has_finding(findings, FindingId::slow_machine)) verdict.kind = Verdict::Kind::problem;
  // That the transfers are slow need not be said twice.
  std::erase_if(rest, [&](const Finding& finding) {
    return finding.id == FindingId::slow_transfer && finding.ranks.empty() &&
           has_finding(findings, FindingId::slower_in_job);
  });
  sentences.push_back(verdict_on_the_rest(rest).text);
  return {verdict.kind, join(sentences, " ")};
}

}  // namespace commroof::diagnosis
