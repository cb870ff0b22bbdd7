#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "analysis/pairs.hpp"
#include "diagnosis/rules.hpp"
#include "stats/quantiles.hpp"
#include "util/text.hpp"

namespace commroof::diagnosis::rules {
namespace {

/// The figure by which runs of one configuration are compared.
enum class PeerMeasure : std::uint8_t { bandwidth, latency };

struct TimedHosts {
  Subject* subject;
  Strings hosts;
  double rate;  ///< Higher is better: the peak algbw, or one over the latency floor.
};
using TimedRuns = std::vector<const TimedHosts*>;

struct Suspects {
  const TimedHosts* slow_run = nullptr;  ///< A slow run that has them all.
  Strings hosts{};
};

/// The hosts, not cleared by a fast run, that are in the most slow runs.
Suspects prime_suspects(const TimedRuns& slow, const std::map<std::string, bool>& cleared) {
  std::map<std::string_view, int> slow_runs;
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
Finding lone_slow_pairs(const TimedRuns& slow, double usual, bool of_gpus) {
  constexpr std::size_t kMaxQuoted = 6;
  Finding finding{
      .id = FindingId::slow_pair,
      .level = of_gpus ? Level::info : Level::warning,
      .message = fmt::format("{} slow although both members are fast with other partners, so the path "
                             "between them is the likely cause.",
                             slow.size() == 1 ? "One pair is" : fmt::format("{} pairs are", slow.size())),
      .remedy = of_gpus ? "Compare with the topology: a longer path is slower."
                        : "Run again. If it stays, check the switches and cables between them; pairs that "
                          "run at once also share uplinks."};
  for (const TimedHosts* run : std::span(slow).first(std::min(slow.size(), kMaxQuoted))) {
    finding.evidence.push_back(
        {.text = fmt::format("{} reach {} of the usual bandwidth", join_in_prose(run->hosts),
                             format_percent(run->rate / usual))});
  }
  for (const TimedHosts* run : slow) run->subject->add_to(finding);
  return finding;
}

Quote quote_slow_run(const TimedHosts& run, const std::string& suspect, double usual, PeerMeasure measure) {
  const Subject& subject = *run.subject;
  if (measure == PeerMeasure::latency) {
    return {subject.source(),
            fmt::format("with {}, small messages of {} take {}, {:.1f} times the usual", suspect,
                        subject.collective_name(), format_time(1 / run.rate), usual / run.rate)};
  }
  return {subject.source_of(subject.summary.peak.value()),
          fmt::format("with {}, {} reaches {} of the usual bandwidth", suspect, subject.collective_name(),
                      format_percent(run.rate / usual))};
}

std::string other_library(const Run& slow, const Run& fastest) {
  if (slow.library.version == fastest.library.version) return "";
  return fmt::format(", running {} where the fastest runs {}", describe_library(slow.library),
                     describe_library(fastest.library));
}

/// `shares` has the rate of each suspect's slow run over the usual rate.
std::string describe_slow_members(const Strings& suspects, const std::vector<double>& shares,
                                  PeerMeasure measure, bool of_gpus) {
  const bool is_latency = measure == PeerMeasure::latency;
  const auto format = [&](double share) {
    return is_latency ? fmt::format("{:.1f}", 1 / share) : format_percent(share);
  };
  const auto [slowest, fastest] = std::ranges::minmax(shares);
  std::string amount = format(is_latency ? fastest : slowest);
  if (format(slowest) != format(fastest)) amount += " to " + format(is_latency ? slowest : fastest);
  return fmt::format("{} {} slow, with {} {} of the other {}.", name_some(suspects),
                     suspects.size() == 1 ? "is" : "are", amount,
                     is_latency ? "times the latency" : "of the bandwidth", of_gpus ? "GPUs" : "hosts");
}

void add_advice(Finding& finding, const Run& run, double usual, PeerMeasure measure) {
  const bool of_gpus = analysis::is_gpu_pair(run);
  const auto busbw = run.collective && run.ranks
                         ? std::optional(usual * traits(*run.collective).bus_factor(*run.ranks))
                         : std::nullopt;
  const std::string figure = measure == PeerMeasure::latency
                                 ? "about " + format_time(1 / usual)
                                 : fmt::format("{} of about {}", busbw ? "a busbw" : "an algbw",
                                               format_bandwidth(busbw.value_or(usual)));
  finding.expected = figure + ", as in the faster quarter of these runs";
  finding.confirm = of_gpus ? "nvidia-smi nvlink --status; nvidia-smi -q -d PERFORMANCE" : "commroof run";
  if (of_gpus) {
    finding.remedy = "Check its NVLinks, its PCIe link and its clocks.";
  } else if (measure == PeerMeasure::latency) {
    finding.remedy =
        "Drain the host. Check its CPU clocks, the binding of its ranks, and what else runs there.";
  } else if (run.nodes == 1) {
    finding.remedy =
        "Drain the host. Check its NVLinks, its fabric manager, its clocks, and what else runs there.";
  } else {
    finding.remedy = "Drain the host. Test it alone, and then each of its NICs.";
  }
}

/// Latency differs far more between healthy hosts than bandwidth does. Only a fleet shows by how much.
double slowest_healthy_latency_rate(const std::vector<double>& rates, double usual) {
  constexpr std::size_t kMinFleet = 10;
  constexpr double kLeastFactor = 1.5;
  // For a normal distribution this many median deviations are eight standard deviations.
  constexpr double kDeviations = 12;
  if (rates.size() < kMinFleet) return usual / 2;
  const double median = stats::median(rates);
  std::vector<double> deviations;
  deviations.reserve(rates.size());
  for (const double rate : rates) deviations.push_back(std::abs((median / rate) - 1));
  return std::max(usual / 2, median / std::max(kLeastFactor, 1 + (kDeviations * stats::median(deviations))));
}

/// Among runs of one configuration, this finds the hosts that are in slow runs and in no fast one.
Findings find_slow_hosts(const std::vector<TimedHosts>& runs, PeerMeasure measure) {
  const Run& example = runs.front().subject->run;
  const bool of_gpus = analysis::is_gpu_pair(example);
  std::vector<double> rates;
  std::ranges::transform(runs, std::back_inserter(rates), &TimedHosts::rate);
  const double usual = analysis::usual_rate(rates);
  const double slowest_rate = measure == PeerMeasure::latency ? slowest_healthy_latency_rate(rates, usual)
                                                              : analysis::kSlowShare * usual;
  const Run& fastest = std::ranges::max_element(runs, {}, &TimedHosts::rate)->subject->run;

  TimedRuns slow;
  std::map<std::string, bool> cleared;
  for (const TimedHosts& run : runs) {
    const bool is_slow = run.rate < slowest_rate;
    if (is_slow) slow.push_back(&run);
    for (const std::string& host : run.hosts) cleared[host] = cleared[host] || !is_slow;
  }

  Finding finding{.id = of_gpus ? FindingId::slow_gpu : FindingId::slow_node, .level = Level::warning};
  Strings suspects;
  std::vector<double> shares;
  for (Suspects next = prime_suspects(slow, cleared); next.slow_run != nullptr;
       next = prime_suspects(slow, cleared)) {
    const Strings& inseparable = next.hosts;
    suspects.push_back(inseparable.size() > 4 ? fmt::format("one of {} hosts from {} on", inseparable.size(),
                                                            inseparable.front())
                                              : join(inseparable, " or "));
    shares.push_back(next.slow_run->rate / usual);
    if (!of_gpus) finding.hosts.insert(finding.hosts.end(), inseparable.begin(), inseparable.end());
    if (inseparable.size() > 1) std::ranges::copy(inseparable, std::back_inserter(finding.mere_suspects));
    if (finding.evidence.size() < kMaxHostsQuoted) {
      finding.evidence.push_back(quote_slow_run(*next.slow_run, suspects.back(), usual, measure));
      finding.evidence.back().text += other_library(next.slow_run->subject->run, fastest);
    }
    std::erase_if(slow, [&](const TimedHosts* run) {
      const bool is_explained = std::ranges::find(run->hosts, inseparable.front()) != run->hosts.end();
      if (is_explained) run->subject->add_to(finding);
      return is_explained;
    });
  }

  Findings findings;
  if (label_value(example, kPairLabel) && !slow.empty() && measure == PeerMeasure::bandwidth)
    findings.push_back(lone_slow_pairs(slow, usual, of_gpus));
  if (suspects.empty()) return findings;
  finding.message = describe_slow_members(suspects, shares, measure, of_gpus);
  add_advice(finding, example, usual, measure);
  if (!finding.mere_suspects.empty())
    finding.remedy =
        "Where several are named together, test each with another partner to find the slow one. " +
        finding.remedy.value();
  findings.insert(findings.begin(), std::move(finding));
  return findings;
}

/// Runs that agree in all of this should be equally fast.
std::string configuration_of(const Run& run) {
  std::string shape = fmt::format("{} {} {} {} {} {} {}", run.collective ? name_of(*run.collective) : "",
                                  run.ranks.value_or(0), run.nodes.value_or(0), name_of(run.launch),
                                  run.datatype.value_or(""), run.devices.front().name.value_or(""),
                                  analysis::curve_of(run).back().bytes);
  for (const Label& label : run.labels) shape += label.value;
  for (const Setting& setting : run.settings) {
    if (limits_bandwidth(setting) || setting.name == "NCCL_ALGO") shape += setting.name + setting.value;
  }
  return shape;
}

}  // namespace

Findings slow_node(Diagnosis& diagnosis) {
  constexpr std::size_t kMinRuns = 3;
  std::map<std::pair<PeerMeasure, std::string>, std::vector<TimedHosts>> by_configuration;
  for (Subject& subject : diagnosis.subjects) {
    const Run& run = subject.run;
    const analysis::Summary& summary = subject.summary;
    if (!summary.peak || !run.complete || run.devices.empty() || run.medium == Medium::shared_gpu) continue;
    const std::string shape = configuration_of(run);
    by_configuration[{PeerMeasure::bandwidth, shape}].push_back(
        {&subject, analysis::members_of(run), summary.peak->algbw_gbs});
    if (!(summary.floor_us > 0)) continue;
    // One thread that launches for several GPUs raises the floor.
    by_configuration[{PeerMeasure::latency, fmt::format("{} {}", shape, run.gpus_per_thread.value_or(1))}]
        .push_back({&subject, analysis::members_of(run), 1 / *summary.floor_us});
  }
  Findings findings;
  for (const auto& [shape, runs] : by_configuration) {
    for (const Finding& finding : runs.size() >= kMinRuns ? find_slow_hosts(runs, shape.first) : Findings{}) {
      // A host that is slow in several collectives is named once.
      const auto is_same = [&](const Finding& other) {
        return finding.hosts.empty() ? other.message == finding.message
                                     : other.hosts == finding.hosts && other.remedy == finding.remedy;
      };
      if (const auto same = std::ranges::find_if(findings, is_same); same != findings.end()) {
        same->runs.insert(same->runs.end(), finding.runs.begin(), finding.runs.end());
      } else {
        findings.push_back(finding);
      }
    }
  }
  return findings;
}

}  // namespace commroof::diagnosis::rules
