#include "comparison/gate.hpp"

#include <algorithm>

#include "comparison/gate_rules.hpp"
#include "util/rank_list.hpp"

namespace commroof::comparison {
namespace {

void raise_upper_bound(RegressionGate& gate, std::optional<double> bound) {
  gate.upper_bound = gate.upper_bound && bound ? std::max(gate.upper_bound, bound) : std::nullopt;
}

/// `reason` is a sentence without its full stop.
void block_gate(RegressionGate& gate, GateBlocker::Kind kind, const std::string& reason, int runs_needed) {
  if (kind == GateBlocker::Kind::shown_slower) {
    gate.fail(reason + ".");
  } else {
    gate.leave_undecided(
        reason + (kind == GateBlocker::Kind::over_limit ? ". More runs are needed to rule out noise." : "."),
        runs_needed);
  }
}

/// Gives "30% longer at 1 MiB to 8 MiB". It names the widest range, and the worst if that is elsewhere or
/// clearly worse.
std::string describe_slowdowns(const std::vector<GateBlocker>& blockers) {
  const auto extent = [](const GateBlocker& each) {
    return static_cast<double>(each.change.to_bytes) / static_cast<double>(each.change.from_bytes);
  };
  const TimeChange widest = std::ranges::max(blockers, {}, extent).change;
  const TimeChange worst =
      std::ranges::max(blockers, {}, [](const GateBlocker& each) { return each.change.change; }).change;
  const auto in_words = [](const TimeChange& change) {
    return fmt::format("{} longer at {}", format_percent(change.change), describe_range(change));
  };
  const bool is_within = worst.from_bytes >= widest.from_bytes && worst.to_bytes <= widest.to_bytes;
  if (is_within && worst.change < 1.5 * widest.change) return in_words(widest);
  return fmt::format("{}, and {}", in_words(worst), in_words(widest));
}

std::string describe_blockers(const std::vector<GateBlocker>& blockers) {
  const GateBlocker& first = blockers.front();
  if (first.kind == GateBlocker::Kind::too_noisy)
    return fmt::format("The runs are too noisy to rule out that B takes {} longer at {}",
                       format_percent(first.change.change), describe_range(first.change));
  if (first.kind == GateBlocker::Kind::slow_processes)
    return fmt::format(
        "B takes {} longer on average at {}, because {} of its {} processes {} far slower than the rest",
        format_percent(first.change.change), describe_range(first.change), first.change.test->spikes_in_b,
        first.change.test->b_processes, first.change.test->spikes_in_b == 1 ? "was" : "were");
  return "B takes " + describe_slowdowns(blockers);
}

void check_sweep(RegressionGate& gate, const SeriesComparison& series, std::size_t count,
                 bool has_slower_hosts) {
  raise_upper_bound(gate, upper_bound_of(series.changes.overall()));
  for (const TimeChange& range : series.changes.ranges) raise_upper_bound(gate, upper_bound_of(range));
  std::vector<GateBlocker> blockers = blockers_of_sweep(series.changes, gate.allowed, count);
  if (blockers.empty()) return;
  const GateBlocker::Kind kind = std::ranges::max(blockers, {}, &GateBlocker::kind).kind;
  // Slower hosts have failed the gate already, and they explain the noise.
  if (has_slower_hosts && kind != GateBlocker::Kind::shown_slower) return;
  std::erase_if(blockers, [&](const GateBlocker& blocker) { return blocker.kind != kind; });
  // One confirmed slowdown decides, but a pass needs every range.
  const auto [fewest, most] = std::ranges::minmax(blockers, {}, &GateBlocker::runs_needed);
  block_gate(gate, kind, fmt::format("{} ({})", describe_blockers(blockers), describe_with_placement(series)),
             kind == GateBlocker::Kind::too_noisy ? most.runs_needed : fewest.runs_needed);
}

/// Returns whether any host fails the gate.
bool check_hosts(RegressionGate& gate, const SeriesComparison& series) {
  std::vector<HostChange> failing = series.slower_hosts;
  // If all hosts lost a little, noise takes some of them over the limit.
  std::erase_if(failing, [&](const HostChange& host) {
    return host.change <= gate.allowed || host.low <= std::min(host.usual, gate.allowed);
  });
  if (failing.empty()) return false;
  Strings hosts;
  for (const HostChange& host : failing) hosts.insert(hosts.end(), host.hosts.begin(), host.hosts.end());
  gate.hosts.insert(gate.hosts.end(), hosts.begin(), hosts.end());
  if (series.is_slower_on_every_host && series.changes.overall().change > gate.allowed &&
      series.changes.overall().low > 0)
    return true;
  std::ranges::sort(hosts);
  const std::string least = format_percent(failing.back().change);
  const std::string most = format_percent(failing.front().change);
  gate.fail(fmt::format(
      "{} {} {} longer in B than in A ({}).", name_some(hosts), hosts.size() == 1 ? "takes" : "take",
      least == most ? most : fmt::format("{} to {}", least, most), describe_with_placement(series)));
  return true;
}

std::string describe_level_blocker(const LevelComparison& level, const GateBlocker& blocker) {
  const std::string_view subject = level.metric == ServingMetric::tok_s
                                       ? "the time to generate the same tokens"
                                       : describe_metric(level.metric);
  const std::string figure = format_percent(blocker.change.change);
  if (blocker.kind == GateBlocker::Kind::too_noisy)
    return fmt::format("At {}, the repeats are too noisy to rule out that {} is {} longer", level.load,
                       subject, figure);
  if (blocker.change.change != level.change.change)
    return fmt::format(
        "At {}, {} is {} longer on average, because some of B's repeats were far slower than the rest",
        level.load, subject, figure);
  // The medians can point the other way than the means.
  if ((level.b > level.a) == (level.metric == ServingMetric::tok_s))
    return fmt::format("At {}, {} is {} longer", level.load, subject, figure);
  if (level.metric == ServingMetric::tok_s)
    return fmt::format("At {}, throughput falls from {} to {} tokens/s, so the same tokens take {} longer",
                       level.load, format_number(level.a), format_number(level.b), figure);
  return fmt::format("At {}, {} is {} longer: {} ms in B against {} ms in A", level.load, subject, figure,
                     format_number(level.b), format_number(level.a));
}

}  // namespace

void RegressionGate::fail(std::string reason) {
  outcome = Outcome::failed;
  runs_needed.reset();
  failures.push_back(std::move(reason));
}

void RegressionGate::leave_undecided(std::string reason, int runs) {
  failures.push_back(std::move(reason));
  if (outcome == Outcome::failed) return;
  outcome = Outcome::undecided;
  runs_needed = std::max(runs_needed.value_or(0), runs);
}

void RegressionGate::add(const RegressionGate& other) {
  raise_upper_bound(*this, other.upper_bound);
  for (const std::string& reason : other.failures) {
    if (other.outcome == Outcome::failed) {
      fail(reason);
    } else {
      leave_undecided(reason, other.runs_needed.value());
    }
  }
}

RegressionGate apply_gate(const SweepComparison& comparison, double allowed) {
  RegressionGate gate{.allowed = allowed};
  for (const std::string& defect : comparison.defects_of_b) gate.fail(defect);
  if (comparison.series.empty()) gate.upper_bound.reset();
  for (const SeriesComparison& series : comparison.series)
    check_sweep(gate, series, comparison.series.size(), check_hosts(gate, series));
  sort_unique(gate.hosts);
  return gate;
}

RegressionGate apply_gate(const ServingComparison& comparison, double allowed) {
  RegressionGate gate{.allowed = allowed};
  for (const std::string& defect : comparison.defects_of_b) gate.fail(defect);
  if (comparison.levels.empty()) gate.upper_bound.reset();
  for (const auto* levels : {&comparison.levels, &comparison.latencies}) {
    for (const LevelComparison& level : *levels) {
      raise_upper_bound(gate, upper_bound_of(level.change));
      if (const auto blocker = blocker_of_range(level.change, allowed, false))
        block_gate(gate, blocker->kind, describe_level_blocker(level, *blocker), blocker->runs_needed);
    }
  }
  // All levels together may show what none does alone.
  if (const auto& all = comparison.overall; all && all->change > allowed && all->low > 0)
    gate.fail(fmt::format("Over all load levels together, B takes {} longer.", format_percent(all->change)));
  return gate;
}

}  // namespace commroof::comparison
