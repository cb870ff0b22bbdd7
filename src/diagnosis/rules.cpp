#include "diagnosis/rules.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/pairs.hpp"
#include "util/rank_list.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {

Findings apply_to_runs(RunRule* rule, Diagnosis& diagnosis) {
  constexpr std::size_t kMaxEvidence = 8;
  Findings findings;
  std::vector<std::uint64_t> differing;
  for (Subject& subject : diagnosis.subjects) {
    std::optional<Finding> found = rule(subject);
    if (!found) continue;
    subject.add_to(*found);
    subject.has_cause =
        subject.has_cause || (found->level != Level::info && !has_flag(found->id, kExplainsNoLowPeak));
    const auto same = std::ranges::find_if(findings, [&](const Finding& other) {
      return std::tie(other.id, other.level, other.remedy, other.expected) ==
                 std::tie(found->id, found->level, found->remedy, found->expected) &&
             (other.id != FindingId::cannot_tell || other.message == found->message);
    });
    if (same == findings.end()) {
      findings.push_back(std::move(*found));
      differing.push_back(0);
      continue;
    }
    same->runs.push_back(found->runs.front());
    for (const std::string& host : found->hosts) same->hosts.push_back(host);
    const bool is_dropped = same->evidence.size() >= kMaxEvidence && !found->evidence.empty();
    if (same->message != found->message || is_dropped)
      ++differing[static_cast<std::size_t>(same - findings.begin())];
    const auto is_known = [&](const Quote& quote) {
      const Quote& added = found->evidence.front();
      return quote.text == added.text && quote.source.file == added.source.file;
    };
    if (!is_dropped && !found->evidence.empty() && std::ranges::none_of(same->evidence, is_known))
      same->evidence.push_back(found->evidence.front());
  }
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (differing[i] > 0)
      findings[i].message +=
          fmt::format(" This finding also applies to {}.", counted(differing[i], "other run"));
    sort_unique(findings[i].hosts);
  }
  return findings;
}

void Subject::add_to(Finding& finding) {
  if (finding.runs.empty() || finding.runs.back().index != index()) finding.runs.push_back({index()});
  has_alarm = has_alarm || finding.level != Level::info;
}

bool Subject::can_be_judged() const {
  return summary.peak && run.medium.value_or(Medium::gpus) == Medium::gpus && run.ranks != 1 &&
         run.complete && !label_value(run, kArmLabel) && clue(Clue::Kind::separate_copies) == nullptr;
}

std::optional<double> Subject::share_of_healthy() const {
  if (expected() == nullptr || !can_be_judged() || !summary.peak->busbw_gbs) return std::nullopt;
  return *summary.peak->busbw_gbs / expected()->busbw_gbs;
}

std::string Subject::collective_name() const {
  return run.collective ? std::string(name_of(*run.collective)) : "the collective";
}

Strings Subject::lone_host() const {
  Strings hosts = hosts_of(run);
  return hosts.size() == 1 && !(run.nodes > 1) ? hosts : Strings{};
}

std::string Subject::on_its_host() const {
  const Strings host = lone_host();
  return host.empty() ? "" : ", on " + host.front();
}

Quote Subject::peak_row() const {
  const Point& peak = summary.peak.value();
  std::string what = collective_name();
  if (label_value(run, kPairLabel)) what += " between " + join_in_prose(analysis::members_of(run));
  return {source_of(peak),
          fmt::format("{}{} peaks at {} of {} at {}{}", what,
                      run.launch == Launch::graph ? " with CUDA graphs" : "",
                      peak.busbw_gbs ? "a busbw" : "an algbw",
                      format_bandwidth(peak.busbw_gbs.value_or(peak.algbw_gbs)), format_size(peak.bytes),
                      expected() != nullptr
                          ? fmt::format(", which is {} of the healthy figure",
                                        format_percent(peak.busbw_gbs.value_or(0) / expected()->busbw_gbs))
                          : "")};
}

std::optional<std::string> Subject::expected_text() const {
  if (expected() == nullptr) return std::nullopt;
  return fmt::format("about {} ({})", format_bandwidth(expected()->busbw_gbs), expected()->source);
}

Quote quote_setting(const Run& run, const Setting& setting) {
  return {setting.source.value_or(run.source.value_or(Source{})),
          fmt::format("{}={}, set by {}", setting.name, setting.value, setting.origin)};
}

}  // namespace commroof::diagnosis::rules
