#include <algorithm>
#include <map>
#include <span>

#include "analysis/pairs.hpp"
#include "analysis/rules.hpp"
#include "core/text.hpp"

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

/// GPUs of one host are often wired unequally on purpose; hosts seldom are.
Finding lone_slow_pairs(const std::vector<const TimedHosts*>& slow, double usual, bool of_gpus) {
  constexpr std::size_t kMostQuoted = 6;
  Finding finding{
      .id = "slow-pair",
      .level = of_gpus ? Level::info : Level::warning,
      .message =
          textf("{} slow although both members are fast with others, which points at the path between them.",
                slow.size() == 1 ? "One pair is" : textf("{} pairs are", slow.size())),
      .remedy = of_gpus ? "Compare with the topology: a longer path is slower."
                        : "Run again. If it stays, check the switches and cables between them; pairs that "
                          "run at once also share uplinks."};
  for (const TimedHosts* run : std::span(slow).first(std::min(slow.size(), kMostQuoted))) {
    finding.evidence.push_back({.text = textf("{}: {} of the usual rate", join_in_prose(run->hosts),
                                              format_percent(run->peak.algbw_gbs / usual))});
  }
  return finding;
}

/// Among runs of one shape: the hosts that are in slow runs and in no fast one.
Findings find_slow_hosts(const std::vector<TimedHosts>& runs) {
  const auto pair_kind = label_value(*runs.front().run, kPairLabel);
  const bool of_gpus = pair_kind == "gpus";
  std::vector<double> peaks;
  peaks.reserve(runs.size());
  for (const TimedHosts& run : runs) peaks.push_back(run.peak.algbw_gbs);
  const double usual = usual_rate(peaks);
  std::vector<const TimedHosts*> slow;
  std::map<std::string, bool> cleared;
  for (const TimedHosts& run : runs) {
    const bool is_slow = run.peak.algbw_gbs < kSlowShare * usual;
    if (is_slow) slow.push_back(&run);
    for (const std::string& host : run.hosts) cleared[host] = cleared[host] || !is_slow;
  }

  Finding finding{.id = of_gpus ? "slow-gpu" : "slow-node", .level = Level::warning};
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
  Findings findings;
  if (pair_kind && !slow.empty()) findings.push_back(lone_slow_pairs(slow, usual, of_gpus));
  if (suspects.empty()) return findings;
  finding.message = textf("{0} of {1} {2}{3}s {4} slow, and no fast {3} has {5}.", explained, runs.size(),
                          pair_kind ? "" : "like ", pair_kind ? "pair" : "run", explained == 1 ? "is" : "are",
                          join(suspects, ", or "));
  finding.expected =
      textf("an algbw of about {} (the upper quartile of these runs)", format_bandwidth(usual));
  finding.remedy = of_gpus ? "Check its NVLinks, its PCIe link and its clocks."
                           : "Drain it. Test it alone, and then each of its NICs.";
  finding.confirm = of_gpus ? "nvidia-smi nvlink --status; nvidia-smi -q -d PERFORMANCE" : "commroof run";
  findings.insert(findings.begin(), std::move(finding));
  return findings;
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
    by_shape[shape].push_back({&run, members_of(run), *peak});
  }
  Findings findings;
  for (const auto& [shape, runs] : by_shape) {
    for (const Finding& finding : runs.size() >= kFewestRuns ? find_slow_hosts(runs) : Findings{}) {
      if (std::ranges::find(findings, finding.message, &Finding::message) == findings.end())
        findings.push_back(finding);
    }
  }
  return findings;
}

}  // namespace commroof::analysis::rules
