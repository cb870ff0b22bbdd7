#include "comparison/gate.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "comparison/gate_rules.hpp"

namespace commroof::comparison {
namespace {

using ObjectionKind = Objection::Kind;

void note_bound(Gate& gate, std::optional<double> bound) {
  gate.upper_bound = gate.upper_bound && bound ? std::max(gate.upper_bound, bound) : std::nullopt;
}

/// `finding` is a sentence without its full stop.
void raise_objection(Gate& gate, ObjectionKind kind, const std::string& finding, int runs_needed) {
  if (kind == ObjectionKind::shown_slower) {
    gate.fail(finding + ".");
  } else {
    gate.leave_undecided(finding + (kind == ObjectionKind::over_limit ? ", which may be noise." : "."),
                         runs_needed);
  }
}

/// Such as "30% longer at 1 MiB to 8 MiB". It names the widest stretch, and the worst if that is elsewhere or
/// clearly worse.
std::string describe_slowdowns(const std::vector<Objection>& objections) {
  const auto extent = [](const Objection& each) {
    return static_cast<double>(each.change.to_bytes) / static_cast<double>(each.change.from_bytes);
  };
  const TimeChange widest = std::ranges::max(objections, {}, extent).change;
  const TimeChange worst =
      std::ranges::max(objections, {}, [](const Objection& each) { return each.change.change; }).change;
  const auto in_words = [](const TimeChange& change) {
    return fmt::format("{} longer at {}", format_percent(change.change), describe_range(change));
  };
  const bool is_within = worst.from_bytes >= widest.from_bytes && worst.to_bytes <= widest.to_bytes;
  if (is_within && worst.change < 1.5 * widest.change) return in_words(widest);
  return fmt::format("{}, and {}", in_words(worst), in_words(widest));
}

std::string describe_objections(const std::vector<Objection>& objections) {
  const Objection& first = objections.front();
  if (first.kind == ObjectionKind::too_noisy)
    return fmt::format("the runs scatter too much to rule out that B takes {} longer at {}",
                       format_percent(first.change.change), describe_range(first.change));
  if (first.kind == ObjectionKind::slow_processes)
    return fmt::format(
        "B takes {} longer on average at {}, because {} of its {} processes {} far slower than the rest",
        format_percent(first.change.change), describe_range(first.change), first.change.basis->spikes_in_b,
        first.change.basis->b_processes, first.change.basis->spikes_in_b == 1 ? "was" : "were");
  return "B takes " + describe_slowdowns(objections);
}

void gate_sweep(Gate& gate, const SeriesComparison& series, std::size_t count, bool has_slower_hosts) {
  note_bound(gate, upper_bound_of(series.changes.overall()));
  for (const TimeChange& range : series.changes.ranges) note_bound(gate, upper_bound_of(range));
  std::vector<Objection> objections = object_to_sweep(series.changes, gate.allowed, count);
  if (objections.empty()) return;
  const ObjectionKind kind = std::ranges::max(objections, {}, &Objection::kind).kind;
  // The hosts explain what is left open.
  if (has_slower_hosts && kind != ObjectionKind::shown_slower) return;
  std::erase_if(objections, [&](const Objection& objection) { return objection.kind != kind; });
  // One confirmed slowdown decides, but a pass needs every range.
  const auto [fewest, most] = std::ranges::minmax(objections, {}, &Objection::runs_needed);
  raise_objection(gate, kind,
                  fmt::format("In {}, {}", describe_with_placement(series), describe_objections(objections)),
                  kind == ObjectionKind::too_noisy ? most.runs_needed : fewest.runs_needed);
}

/// False if no host fails it.
bool gate_hosts(Gate& gate, const SeriesComparison& series) {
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
  gate.fail(fmt::format("In {}, {} {} {} longer than in A.", describe_with_placement(series),
                        name_some(hosts), hosts.size() == 1 ? "takes" : "take",
                        least == most ? most : fmt::format("{} to {}", least, most)));
  return true;
}

std::string describe_level_objection(const LevelComparison& level, const Objection& objection) {
  const std::string_view subject =
      level.measure == Measure::tok_s ? "the time for the same tokens" : describe_measure(level.measure);
  const std::string figure = format_percent(objection.change.change);
  if (objection.kind == ObjectionKind::too_noisy)
    return fmt::format("At {}, the repeats scatter too much to rule out that {} is {} longer",
                       level.load_in_prose, subject, figure);
  if (objection.change.change != level.change.change)
    return fmt::format(
        "At {}, {} is {} longer on average, because some of B's repeats were far slower than the rest",
        level.load_in_prose, subject, figure);
  // The medians can point the other way than the means.
  if ((level.b > level.a) == (level.measure == Measure::tok_s))
    return fmt::format("At {}, {} is {} longer", level.load_in_prose, subject, figure);
  if (level.measure == Measure::tok_s)
    return fmt::format("At {}, throughput falls from {} to {} tokens/s, so the same tokens take {} longer",
                       level.load_in_prose, format_number(level.a), format_number(level.b), figure);
  return fmt::format("At {}, {} is {} longer: {} ms in B against {} ms in A", level.load_in_prose, subject,
                     figure, format_number(level.b), format_number(level.a));
}

}  // namespace

void Gate::fail(std::string reason) {
  outcome = Outcome::failed;
  runs_needed.reset();
  failures.push_back(std::move(reason));
}

void Gate::leave_undecided(std::string reason, int runs) {
  failures.push_back(std::move(reason));
  if (outcome == Outcome::failed) return;
  outcome = Outcome::undecided;
  runs_needed = std::max(runs_needed.value_or(0), runs);
}

void Gate::add(const Gate& other) {
  note_bound(*this, other.upper_bound);
  for (const std::string& reason : other.failures) {
    if (other.outcome == Outcome::failed) {
      fail(reason);
    } else {
      leave_undecided(reason, other.runs_needed.value());
    }
  }
}

Gate apply_gate(const Comparison& comparison, double allowed) {
  Gate gate{.allowed = allowed};
  for (const std::string& defect : comparison.defects_of_b) gate.fail(defect);
  if (comparison.series.empty()) gate.upper_bound.reset();
  for (const SeriesComparison& series : comparison.series)
    gate_sweep(gate, series, comparison.series.size(), gate_hosts(gate, series));
  const std::set<std::string> hosts(gate.hosts.begin(), gate.hosts.end());
  gate.hosts.assign(hosts.begin(), hosts.end());
  return gate;
}

Gate apply_gate(const ServingComparison& comparison, double allowed) {
  Gate gate{.allowed = allowed};
  for (const std::string& defect : comparison.defects_of_b) gate.fail(defect);
  if (comparison.levels.empty()) gate.upper_bound.reset();
  for (const auto* levels : {&comparison.levels, &comparison.latencies}) {
    for (const LevelComparison& level : *levels) {
      note_bound(gate, upper_bound_of(level.change));
      if (const auto objection = object_to_range(level.change, allowed, false))
        raise_objection(gate, objection->kind, describe_level_objection(level, *objection),
                        objection->runs_needed);
    }
  }
  // All levels together may show what none does alone.
  if (const auto& all = comparison.overall; all && all->change > allowed && all->low > 0)
    gate.fail(fmt::format("Over all loads together, B takes {} longer.", format_percent(all->change)));
  return gate;
}

}  // namespace commroof::comparison
