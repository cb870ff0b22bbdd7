#include <algorithm>
#include <map>

#include "analysis/budget.hpp"
#include "analysis/rules.hpp"
#include "core/text.hpp"
#include "stats/quantiles.hpp"

namespace commroof::analysis::rules {
namespace {

bool can_be_judged(const Subject& subject) {
  const Run& run = subject.run;
  return subject.summary.peak && run.medium.value_or(Medium::gpus) == Medium::gpus && run.ranks != 1 &&
         run.complete && subject.clue(Clue::Kind::separate_copies) == nullptr;
}

/// The peak over the healthy figure.
std::optional<double> share_of_healthy(const Subject& subject) {
  const auto* const expected = std::get_if<Expectation>(&subject.expectation);
  if (expected == nullptr || !can_be_judged(subject) || !subject.summary.peak->busbw_gbs) return std::nullopt;
  return *subject.summary.peak->busbw_gbs / expected->busbw_gbs;
}

/// How much the bandwidth grew since half of the last size, or the nearest size below that.
std::optional<double> last_growth(const std::vector<Point>& curve) {
  const auto earlier = std::find_if(curve.rbegin(), curve.rend(), [&](const Point& point) {
    return point.bytes <= curve.back().bytes / 2 + 4096 && point.bytes < curve.back().bytes;
  });
  if (earlier == curve.rend() || earlier->bytes < curve.back().bytes / 16 || !(earlier->time_us > 0) ||
      !(curve.back().time_us > 0))
    return std::nullopt;
  return (bandwidth_gbs(curve.back().bytes, curve.back().time_us) /
          bandwidth_gbs(earlier->bytes, earlier->time_us)) -
         1;
}

/// Why the sweep may have ended before the peak.
std::optional<std::string> sign_of_short_sweep(const Subject& subject) {
  constexpr double kFlat = 0.05;
  constexpr double kNearlyThere = 0.95;
  const auto share = share_of_healthy(subject);
  if (!can_be_judged(subject) || share >= kNearlyThere) return std::nullopt;
  const std::vector<Point> curve = curve_of(subject.run);
  const Bytes last = curve.back().bytes;
  const auto growth = last_growth(curve);
  // A rise that only recovers from a dip is noise.
  if (growth > kFlat && curve.back().algbw_gbs >= subject.summary.peak->algbw_gbs) {
    return textf("the bandwidth still grew {} on the last step, to {}", format_percent(*growth),
                 format_size(last));
  }
  if (share && share < kNormalShare && !traits(*subject.run.collective).point_to_point &&
      last < (growth ? 16 * kMiB : kGiB))
    return textf("its largest size is {}", format_size(last));
  return std::nullopt;
}

struct TimedHosts {
  const Run* run;
  Strings hosts;
  Point peak;
};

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
    std::map<std::string, int> slow_runs;
    int most = 0;
    for (const TimedHosts* run : slow) {
      for (const std::string& host : run->hosts)
        most = cleared[host] ? most : std::max(most, ++slow_runs[host]);
    }
    if (most == 0) break;
    const auto has_most = [&](const std::string& host) { return !cleared[host] && slow_runs[host] == most; };
    const TimedHosts& witness = **std::ranges::find_if(
        slow, [&](const TimedHosts* run) { return std::ranges::any_of(run->hosts, has_most); });
    Strings inseparable;
    std::ranges::copy_if(witness.hosts, std::back_inserter(inseparable), has_most);
    if (suspects.size() < 12) {
      suspects.push_back(inseparable.size() > 4
                             ? textf("one of {} hosts from {} on", inseparable.size(), inseparable.front())
                             : join(inseparable, " or "));
      finding.evidence.push_back({{witness.run->source.value_or(Source{}).file, witness.peak.line},
                                  textf("{} of the usual rate, with {}",
                                        format_percent(witness.peak.algbw_gbs / usual), suspects.back())});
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
    for (const Label& label : run.labels) shape += label.key == "pair" ? "" : label.value;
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

Outcome busbw_not_physical(const Subject& subject) {
  if (!can_be_judged(subject)) return std::nullopt;
  const Point& peak = *subject.summary.peak;
  const auto budget = link_budget(subject.result, subject.run);
  const auto link = subject.summary.peak_link_gbs;
  const bool above_line_rate =
      budget && budget->kind != LinkBudget::Kind::pcie && peak.busbw_gbs > budget->line_gbs;
  const bool above_traffic = link >= 1 && peak.choice.algorithm && peak.busbw_gbs > *link * 1.1;
  if (!above_line_rate && !above_traffic) return std::nullopt;
  std::string message =
      above_traffic
          ? textf("With {}, busbw is not what the links carry: they carry {}.", *peak.choice.algorithm,
                  format_bandwidth(*link))
          : textf(
                "busbw is above the line rate of {}, which is no error: {} moves fewer bytes than busbw's "
                "formula counts.",
                format_bandwidth(budget->line_gbs),
                subject.run.nodes > 1 ? "a Tree on two nodes, or a reduction in the switches," : "NVLS");
  return Finding{.id = "busbw-not-physical",
                 .message = std::move(message),
                 .evidence = {subject.peak_row()},
                 .remedy = "Compare runs by algbw. To measure the links themselves, pin Ring.",
                 .confirm = "NCCL_ALGO=Ring all_reduce_perf -b 1G -e 8G -f 2"};
}

Outcome not_saturated(const Subject& subject) {
  const auto sign = sign_of_short_sweep(subject);
  const Run& run = subject.run;
  // Other tools' sweeps are often for latency alone.
  if (!sign || (run.tool && !run.tool->ends_with("ccl-tests"))) return std::nullopt;
  const bool chosen = !run.tool && std::ranges::any_of(subject.result.notes, [](const Note& note) {
    return contains(note.id, "sweep");
  });
  const bool went_far = !share_of_healthy(subject) && curve_of(run).back().bytes >= kGiB;
  return Finding{
      .id = "not-saturated",
      .level = chosen || went_far ? Level::info : Level::warning,
      .message = textf("The sweep ends before the peak: {}.", *sign),
      .evidence = {subject.peak_row()},
      .expected = subject.expected_text(),
      .remedy = "Run larger sizes before judging the hardware.",
      .confirm = textf("{}_perf -b 8 -e {} -f 2", name_of(run.collective.value_or(Collective::all_reduce)),
                       curve_of(run).back().bytes < 8 * kGiB ? "8G" : "16G")};
}

Outcome below_expected(const Subject& subject) {
  const auto share = share_of_healthy(subject);
  // A cause that was found shows the shortfall itself.
  if (!share || subject.has_cause || sign_of_short_sweep(subject) ||
      *share >= std::get<Expectation>(subject.expectation).fault_share)
    return std::nullopt;
  const bool network = subject.run.nodes > 1;
  return Finding{
      .id = "below-expected",
      .level = Level::warning,
      .message = textf("The curve levels off at {} of the healthy figure, and this run's log shows no cause.",
                       format_percent(*share)),
      .evidence = {subject.peak_row()},
      .expected = subject.expected_text(),
      .remedy = network ? "Check ACS (ATS in a virtual machine) on the path from GPU to NIC, then the PCIe "
                          "link widths, then each NIC alone."
                        : "Check that all NVLinks are up and no other job shares the GPUs, then look at the "
                          "transports and settings in a debug log.",
      .confirm = network ? "sudo lspci -vvv | grep -E 'ACSCtl|LnkSta:'"
                         : textf("nvidia-smi nvlink --status; {}", kDebugRun)};
}

Outcome as_expected(const Subject& subject) {
  if (!(share_of_healthy(subject) >= kNormalShare) || subject.has_cause) return std::nullopt;
  return Finding{.id = "as-expected",
                 .message = "The peak is what healthy hardware gives.",
                 .evidence = {subject.peak_row()},
                 .expected = subject.expected_text()};
}

Outcome cannot_tell(const Subject& subject) {
  const Run& run = subject.run;
  const auto unknown = [&](std::string_view fact, std::optional<std::string> remedy) {
    return Finding{.id = "cannot-tell",
                   .message = textf("To judge the bandwidth, this is missing: {}.", fact),
                   .evidence = {subject.summary.peak ? subject.peak_row()
                                                     : Quote{run.source.value_or(Source{}), "no rows"}},
                   .expected = subject.expected_text(),
                   .remedy = std::move(remedy)};
  };
  if (subject.has_cause) return std::nullopt;
  if (run.tool == kDebugLogTool)
    return unknown("a measurement, since a debug log holds no times",
                   "Measure with commroof run, or with nccl-tests.");
  if (!can_be_judged(subject)) return std::nullopt;
  if (const auto* missing = std::get_if<MissingFact>(&subject.expectation))
    return unknown(missing->fact, missing->remedy);
  if (share_of_healthy(subject) >= kNormalShare || sign_of_short_sweep(subject)) return std::nullopt;
  if (traits(run.collective.value()).point_to_point) {
    return unknown("a healthy figure for sends and receives, which may use only some of the links",
                   "Run all_reduce to judge the hardware.");
  }
  return unknown(
      "a firm healthy figure. The peak is under the one at hand, but that is only a hint for these GPUs, "
      "whose wiring may differ",
      "Add the output of nvidia-smi topo -m, or give the links with --link.");
}

}  // namespace commroof::analysis::rules
