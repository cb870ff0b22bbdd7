#include <algorithm>
#include <map>

#include "analysis/rules.hpp"
#include "core/text.hpp"
#include "stats/quantiles.hpp"

namespace commroof::analysis::rules {
namespace {

struct TimedHosts {
  const Run* run;
  Strings hosts;
  Point peak;
};

struct Suspects {
  const TimedHosts* witness = nullptr;  ///< A slow run that has them all.
  Strings hosts{};
};

/// The hosts, not cleared by a fast run, that are in the most slow runs.
Suspects most_suspect(const std::vector<const TimedHosts*>& slow,
                      const std::map<std::string, bool>& cleared) {
  std::map<std::string, int> slow_runs;
  int most = 0;
  for (const TimedHosts* run : slow) {
    for (const std::string& host : run->hosts) {
      if (!cleared.at(host)) most = std::max(most, ++slow_runs[host]);
    }
  }
  for (const TimedHosts* run : slow) {
    Strings hosts;
    std::ranges::copy_if(run->hosts, std::back_inserter(hosts),
                         [&](const std::string& host) { return most > 0 && slow_runs[host] == most; });
    if (!hosts.empty()) return {run, hosts};
  }
  return {};
}

/// Among runs of one shape: the hosts that are in slow runs and in no fast one.
std::optional<Finding> find_slow_hosts(const std::vector<TimedHosts>& runs) {
  constexpr double kSlowShare = 0.85;
  std::vector<double> peaks;
  peaks.reserve(runs.size());
  for (const TimedHosts& run : runs) peaks.push_back(run.peak.algbw_gbs);
  // One bad host among four spoils half of all pairs, so the median would not do.
  const double usual = stats::quantile(peaks, 0.75);
  std::vector<const TimedHosts*> slow;
  std::map<std::string, bool> cleared;
  for (const TimedHosts& run : runs) {
    const bool is_slow = run.peak.algbw_gbs < kSlowShare * usual;
    if (is_slow) slow.push_back(&run);
    for (const std::string& host : run.hosts) cleared[host] = cleared[host] || !is_slow;
  }

  Finding finding{.id = "slow-node", .level = Level::warning};
  Strings suspects;
  std::uint64_t explained = 0;
  while (true) {
    const Suspects suspect = most_suspect(slow, cleared);
    const TimedHosts* const witness = suspect.witness;
    const Strings& inseparable = suspect.hosts;
    if (witness == nullptr) break;
    if (suspects.size() < 12) {
      suspects.push_back(inseparable.size() > 4
                             ? textf("one of {} hosts from {} on", inseparable.size(), inseparable.front())
                             : join(inseparable, " or "));
      finding.evidence.push_back({{witness->run->source.value_or(Source{}).file, witness->peak.line},
                                  textf("{} of the usual rate, with {}",
                                        format_percent(witness->peak.algbw_gbs / usual), suspects.back())});
    }
    explained += std::erase_if(slow, [&](const TimedHosts* run) {
      return std::ranges::find(run->hosts, inseparable.front()) != run->hosts.end();
    });
  }
  if (suspects.empty()) return std::nullopt;
  finding.message = textf("{} of {} like runs {} slow, and no fast run has {}.", explained, runs.size(),
                          explained == 1 ? "is" : "are", join(suspects, ", or "));
  finding.expected =
      textf("an algbw of about {} (the upper quartile of these runs)", format_bandwidth(usual));
  finding.remedy = "Drain it. Test it alone, and then each of its NICs.";
  finding.confirm = "commroof run";
  return finding;
}

}  // namespace

Findings slow_node(const Result& result) {
  constexpr std::size_t kFewestRuns = 3;
  std::map<std::string, std::vector<TimedHosts>> by_shape;
  for (const Run& run : result.runs) {
    const auto peak = summarize(run).peak;
    if (!peak || !run.complete || run.devices.empty() || run.medium == Medium::shared_gpu) continue;
    std::string shape = textf("{} {} {} {} {} {} {} {}", run.collective ? name_of(*run.collective) : "",
                              run.ranks.value_or(0), run.nodes.value_or(0), name_of(run.launch),
                              run.datatype.value_or(""), run.devices.front().name.value_or(""),
                              curve_of(run).back().bytes, run.library.version.value_or(""));
    for (const Label& label : run.labels) shape += label.value;
    for (const Setting& setting : run.settings) {
      if (limits_bandwidth(setting) || setting.name == "NCCL_ALGO") shape += setting.name + setting.value;
    }
    by_shape[shape].push_back({&run, hosts_of(run), *peak});
  }
  Findings findings;
  for (const auto& [shape, runs] : by_shape) {
    const auto finding = runs.size() >= kFewestRuns ? find_slow_hosts(runs) : std::nullopt;
    if (finding && std::ranges::find(findings, finding->message, &Finding::message) == findings.end())
      findings.push_back(*finding);
  }
  return findings;
}

}  // namespace commroof::analysis::rules
