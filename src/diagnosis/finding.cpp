#include "diagnosis/finding.hpp"

#include <algorithm>
#include <tuple>

#include "analysis/pairs.hpp"
#include "diagnosis/rules.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis {
namespace {

using namespace rules;

struct Rule {
  Outcome (*on_run)(const Subject&) = nullptr;
  Findings (*on_result)(const Result&) = nullptr;
  Findings (*on_peers)(Subjects&) = nullptr;
  bool explains_low_peak = true;
};

constexpr std::array<Rule, 38> kRules{{
    {wrong_results},
    {single_rank},
    {run_aborted},
    {nullptr, failed_requests},
    {nullptr, worker_failures},
    {nullptr, missing_measurements},
    {socket_fallback},
    {topology_file_wrong},
    {gdr_off},
    {p2p_disabled},
    {shm_fallback},
    {protocol_pinned},
    {nics_underused},
    {nullptr, acs_iommu_on},
    {nullptr, pcie_downgraded},
    {nullptr, nvlinks_inactive},
    {nullptr, nics_degraded},
    {cpu_affinity},
    {nullptr, ranks_on_one_core},
    {.on_peers = missing_gpu},
    {.on_peers = slow_node},
    {straggler},
    {nullptr, busy_machine},
    {nullptr, throttled},
    {.on_run = bandwidth_drop, .explains_low_peak = false},
    {.on_run = slow_in_place, .explains_low_peak = false},
    {.on_run = high_latency, .explains_low_peak = false},
    {not_saturated},
    {below_expected},
    {.on_run = nccl_warning, .explains_low_peak = false},
    {medium_without_links},
    {nullptr, arm_states},
    {as_expected},
    {busbw_not_physical},
    {symmetric_unproven},
    {launch_bound},
    {cannot_tell},
    {nullptr, notes},
}};

/// Findings with the same expectation and remedy are one finding, with the evidence of each.
Findings apply_to_runs(const Rule& rule, std::vector<Subject>& subjects) {
  constexpr std::size_t kMostEvidence = 8;
  Findings findings;
  std::vector<std::uint64_t> differing;
  for (Subject& subject : subjects) {
    Outcome found = rule.on_run(subject);
    if (!found) continue;
    subject.has_alarm = subject.has_alarm || found->level != Level::info;
    subject.has_cause = subject.has_cause || (found->level != Level::info && rule.explains_low_peak);
    const auto same = std::ranges::find_if(findings, [&](const Finding& other) {
      return std::tie(other.id, other.level, other.remedy, other.expected) ==
                 std::tie(found->id, found->level, found->remedy, found->expected) &&
             (other.id != "cannot-tell" || other.message == found->message);
    });
    if (same == findings.end()) {
      findings.push_back(std::move(*found));
      differing.push_back(0);
      continue;
    }
    for (const std::string& host : found->hosts) same->hosts.push_back(host);
    const bool is_dropped = same->evidence.size() >= kMostEvidence && !found->evidence.empty();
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
      findings[i].message += fmt::format(" This also applies to {}.", counted(differing[i], "other run"));
    std::ranges::sort(findings[i].hosts);
    const auto repeats = std::ranges::unique(findings[i].hosts);
    findings[i].hosts.erase(repeats.begin(), repeats.end());
  }
  return findings;
}

}  // namespace

bool Subject::can_be_judged() const {
  return summary.peak && run.medium.value_or(Medium::gpus) == Medium::gpus && run.ranks != 1 &&
         run.complete && !label_value(run, kArmLabel) && clue(Clue::Kind::separate_copies) == nullptr;
}

std::optional<double> Subject::share_of_healthy() const {
  const auto* const expected = std::get_if<analysis::Expectation>(&expectation);
  if (expected == nullptr || !can_be_judged() || !summary.peak->busbw_gbs) return std::nullopt;
  return *summary.peak->busbw_gbs / expected->busbw_gbs;
}

std::string Subject::collective_name() const {
  return run.collective ? std::string(name_of(*run.collective)) : "the collective";
}

Quote Subject::peak_row() const {
  const Point& peak = summary.peak.value();
  std::string what = collective_name();
  if (label_value(run, kPairLabel)) what += " between " + join_in_prose(analysis::members_of(run));
  const auto* const expected = std::get_if<analysis::Expectation>(&expectation);
  return {{run.source ? run.source->file : "", peak.line},
          fmt::format("{}{} peaks at {} {}, at {}{}", what,
                      run.launch == Launch::graph ? " under graphs" : "", peak.busbw_gbs ? "busbw" : "algbw",
                      format_bandwidth(peak.busbw_gbs.value_or(peak.algbw_gbs)), format_size(peak.bytes),
                      expected != nullptr
                          ? fmt::format(": {} of healthy",
                                        format_percent(peak.busbw_gbs.value_or(0) / expected->busbw_gbs))
                          : "")};
}

std::optional<std::string> Subject::expected_text() const {
  const auto* const expected = std::get_if<analysis::Expectation>(&expectation);
  if (expected == nullptr) return std::nullopt;
  return fmt::format("about {} ({})", format_bandwidth(expected->busbw_gbs), expected->source);
}

Quote rules::quote_setting(const Run& run, const Setting& setting) {
  return {setting.source.value_or(run.source.value_or(Source{})),
          fmt::format("{}={}, set by {}", setting.name, setting.value, setting.origin)};
}

bool rules::pins_ring(const Setting& setting) {
  return setting.name == "NCCL_ALGO" && lowercase(setting.value) == "ring";
}

Findings diagnose(const Result& result) {
  std::vector<Subject> subjects;
  subjects.reserve(result.runs.size());
  for (const Run& run : result.runs)
    subjects.push_back({result, run, analysis::summarize(run), analysis::expect(result, run)});
  Findings findings;
  for (const Rule& rule : kRules) {
    Findings found;
    if (rule.on_run != nullptr) found = apply_to_runs(rule, subjects);
    if (rule.on_result != nullptr) found = rule.on_result(result);
    if (rule.on_peers != nullptr) found = rule.on_peers(subjects);
    findings.insert(findings.end(), found.begin(), found.end());
  }
  std::ranges::stable_sort(findings, std::greater{}, &Finding::level);
  return findings;
}

Verdict verdict_of(const Findings& findings) {
  const auto has = [&](std::string_view id) {
    return std::ranges::find(findings, id, &Finding::id) != findings.end();
  };
  Strings alarms;
  for (const Finding& finding : findings) {
    if (finding.level != Level::info) add_unique(alarms, finding.id);
  }
  if (alarms == Strings{"not-saturated"})
    return {Verdict::Kind::problem, "Too short a sweep to judge the hardware."};
  if (!alarms.empty()) return {Verdict::Kind::problem, fmt::format("Not normal: {}.", join(alarms, ", "))};
  if (has(kUnreadInput))
    return {Verdict::Kind::unknown, "Cannot tell: a part of the input could not be read."};
  if (has("as-expected")) {
    if (!has("cannot-tell")) return {Verdict::Kind::normal, "Normal."};
    return {Verdict::Kind::unknown, "Some runs are normal, and the others cannot be judged."};
  }
  if (has("shared-gpu") || has("time-sliced") || has("host-memory"))
    return {Verdict::Kind::unknown, "No fault found, and no GPU link to judge."};
  return {Verdict::Kind::unknown, "Cannot tell: too little is known to call it normal."};
}

}  // namespace commroof::diagnosis
