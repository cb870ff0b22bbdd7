#include "tuning/search/rounds.hpp"

#include <algorithm>
#include <random>

#include "study/pooling.hpp"
#include "util/error.hpp"

namespace commroof::tuning {
namespace {

TunerOverride pin_at(const MeasuredArm& arm, std::size_t size) {
  return arm.pins.empty() ? TunerOverride{} : arm.pins[size];
}

/// A pin takes turns with NCCL's choice, and goes first in every second process, so that no drift favours it.
std::vector<Trial> trials_of(const Goal& goal, const MeasuredArm& arm, bool pin_first) {
  std::vector<Trial> trials;
  for (std::size_t size = 0; size < goal.sizes.size(); ++size) {
    const Trial& plain = goal.sizes[size];
    const Trial with_pin{plain.collective, plain.bytes, pin_at(arm, size)};
    if (with_pin.pin == TunerOverride{}) {
      trials.push_back(plain);
      continue;
    }
    for (std::size_t i = 0; i < readings_of(plain); ++i)
      trials.insert(trials.end(), {pin_first ? with_pin : plain, pin_first ? plain : with_pin});
  }
  return trials;
}

void measure_once(Lab& lab, const Goal& goal, MeasuredArm& arm, bool pin_first) {
  const std::vector<Trial> trials = trials_of(goal, arm, pin_first);
  Reading reading = lab.measure(arm.setup, trials, Pass::careful, arm.name);
  arm.failure = reading.failure;
  arm.pin_is_suspect = !arm.pins.empty() && arm.failure &&
                       (arm.failure->kind != TuneCandidate::Fate::wrong_results ||
                        trials.at(reading.points.size()).pin != TunerOverride{});
  if (arm.failure) return;
  arm.runs = std::move(reading.runs);
  arm.plain.emplace_back();
  arm.with_pins.emplace_back();
  for (std::size_t size = 0; size < goal.sizes.size(); ++size) {
    Trial trial = goal.sizes[size];
    arm.plain.back().push_back(median_point(trial, trials, reading.points));
    trial.pin = pin_at(arm, size);
    arm.with_pins.back().push_back(median_point(trial, trials, reading.points));
  }
}

}  // namespace

std::size_t readings_of(const Trial& trial) {
  // A small message's time changes by a few percent whenever it is set up anew: as much as a pin gains there.
  if (trial.bytes <= 256 * kKiB) return 5;
  // One stray reading should not cost a rule its confirmation.
  return trial.bytes <= 16 * kMiB ? 3 : 1;
}

Times times_of(const std::vector<std::vector<Point>>& processes) {
  Times times(processes.size());
  std::ranges::transform(processes, times.begin(), times_in);
  return times;
}

int run_rounds(Lab& lab, const Goal& goal, std::vector<MeasuredArm>& arms, Seconds deadline) {
  std::vector<MeasuredArm*> order(arms.size());
  std::ranges::transform(arms, order.begin(), [](MeasuredArm& arm) { return &arm; });
  std::mt19937 random(static_cast<unsigned>(arms.size()));
  int rounds = 0;
  for (Seconds last{}; rounds < kMinRounds || (rounds < kUsualRepeats && lab.elapsed() + last < deadline);
       ++rounds) {
    const Seconds start = lab.elapsed();
    std::shuffle(order.begin(), order.end(), random);
    for (MeasuredArm* arm : order) {
      if (!arm->failure) measure_once(lab, goal, *arm, rounds % 2 == 1);
    }
    if (arms.front().pin_is_suspect) break;
    if (arms.front().failure) fail_with_defaults(*arms.front().failure);
    last = lab.elapsed() - start;
  }
  return rounds;
}

std::vector<Run> pooled_runs(const Goal& goal, const MeasuredArm& arm,
                             const std::vector<std::vector<Point>>& processes, std::string_view name,
                             const Reading& trace) {
  std::vector<Run> pooled;
  for (const Run& bare : arm.runs) {
    std::vector<Run> repeats(processes.size(), bare);
    std::vector<const Run*> all;
    for (std::size_t process = 0; process < processes.size(); ++process) {
      for (std::size_t size = 0; size < goal.sizes.size(); ++size) {
        if (goal.sizes[size].collective != bare.collective) continue;
        Point& point = repeats[process].points.emplace_back(processes[process][size]);
        if (!trace.failure) point.choice = trace.points[size].choice;
      }
      repeats[process].repeats = {{}};
      all.push_back(&repeats[process]);
    }
    Run& run = pooled.emplace_back(study::pool_runs(all));
    set_label(run, {std::string(kArmLabel), std::string(name)});
    run.nodes = goal.nodes;
    run.nics = trace.logged.nics;
    run.nic_link_layers = trace.logged.nic_link_layers;
    run.transports = trace.logged.transports;
  }
  return pooled;
}

std::vector<SizeSpeedup> speedups_by_size(const Goal& goal, const Times& before, const Times& after,
                                          Pairing pairing) {
  std::vector<SizeSpeedup> all;
  all.reserve(goal.sizes.size());
  for (const Trial& trial : goal.sizes)
    all.push_back({trial.collective, trial.bytes, speedup_of(before, after, pairing, all.size())});
  return all;
}

void fail_with_defaults(const Rejection& failure, const std::vector<Variable>& winners) {
  Strings settings{"NCCL's defaults"};
  for (const Variable& variable : winners) settings.push_back(variable.name + "=" + variable.value);
  throw Error(
      failure.kind == TuneCandidate::Fate::wrong_results ? ExitCode::problem_found : ExitCode::cannot_measure,
      failure.in(fmt::format("with {}, ", join_in_prose(settings))));
}

Reading trace_defaults(Lab& lab, const Goal& goal) {
  lab.begin_stage("asking NCCL what it runs");
  Reading trace = lab.measure(goal.setup, goal.sizes, Pass::trace, "defaults");
  if (trace.failure) fail_with_defaults(*trace.failure);
  return trace;
}

}  // namespace commroof::tuning
