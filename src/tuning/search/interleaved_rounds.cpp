#include "tuning/search/interleaved_rounds.hpp"

#include <algorithm>
#include <random>

#include "study/pooling.hpp"
#include "util/error.hpp"

namespace commroof::tuning {
namespace {

TunerOverride override_at(const MeasuredArm& arm, std::size_t size) {
  return arm.overrides.empty() ? TunerOverride{} : arm.overrides[size];
}

/// An override alternates with NCCL's choice, and goes first in every second process, to cancel any drift.
std::vector<Trial> trials_of(const TuneTarget& target, const MeasuredArm& arm, bool override_first) {
  std::vector<Trial> trials;
  for (std::size_t size = 0; size < target.sizes.size(); ++size) {
    const Trial& plain = target.sizes[size];
    const Trial with_override{plain.collective, plain.bytes, override_at(arm, size)};
    if (!with_override.tuner_override.is_set()) {
      trials.push_back(plain);
      continue;
    }
    for (std::size_t i = 0; i < timings_per_process(plain); ++i)
      trials.insert(trials.end(),
                    {override_first ? with_override : plain, override_first ? plain : with_override});
  }
  return trials;
}

void measure_once(Benchmarker& benchmarker, const TuneTarget& target, MeasuredArm& arm, bool override_first) {
  const std::vector<Trial> trials = trials_of(target, arm, override_first);
  TrialResults results = benchmarker.measure(arm.config, trials, MeasureMode::precise, arm.name);
  arm.failure = results.failure;
  arm.override_may_have_failed = !arm.overrides.empty() && arm.failure &&
                                 (arm.failure->kind != CandidateStatus::wrong_results ||
                                  trials.at(results.points.size()).tuner_override.is_set());
  if (arm.failure) return;
  arm.runs = std::move(results.runs);
  arm.plain.emplace_back();
  arm.with_overrides.emplace_back();
  for (std::size_t size = 0; size < target.sizes.size(); ++size) {
    Trial trial = target.sizes[size];
    arm.plain.back().push_back(median_point(trial, trials, results.points));
    trial.tuner_override = override_at(arm, size);
    arm.with_overrides.back().push_back(median_point(trial, trials, results.points));
  }
}

}  // namespace

std::size_t timings_per_process(const Trial& trial) {
  // A small message's time varies by a few percent with every setup, which is as much as a rule gains there.
  if (trial.bytes <= 256 * kKiB) return 5;
  // One outlier should not cost a rule its confirmation.
  return trial.bytes <= 16 * kMiB ? 3 : 1;
}

int run_rounds(Benchmarker& benchmarker, const TuneTarget& target, std::vector<MeasuredArm>& arms,
               Seconds deadline) {
  constexpr int kMinRounds = 3;
  std::vector<MeasuredArm*> order(arms.size());
  std::ranges::transform(arms, order.begin(), [](MeasuredArm& arm) { return &arm; });
  std::mt19937 random(static_cast<unsigned>(arms.size()));
  int rounds = 0;
  for (Seconds last{};
       rounds < kMinRounds || (rounds < kUsualRepeats && benchmarker.elapsed() + last < deadline); ++rounds) {
    const Seconds start = benchmarker.elapsed();
    std::shuffle(order.begin(), order.end(), random);
    for (MeasuredArm* arm : order) {
      if (!arm->failure) measure_once(benchmarker, target, *arm, rounds % 2 == 1);
    }
    if (arms.front().override_may_have_failed) break;
    if (arms.front().failure) throw_baseline_failure(*arms.front().failure);
    last = benchmarker.elapsed() - start;
  }
  return rounds;
}

void add_pooled_runs(const TuneTarget& target, const MeasuredArm& arm, const PointsByProcess& processes,
                     std::string_view name, const TrialResults& trace, std::vector<Run>& pooled) {
  for (const Run& bare : arm.runs) {
    std::vector<Run> repeats(processes.size(), bare);
    std::vector<const Run*> all;
    for (std::size_t process = 0; process < processes.size(); ++process) {
      for (std::size_t size = 0; size < target.sizes.size(); ++size) {
        if (target.sizes[size].collective != bare.collective) continue;
        Point& point = repeats[process].points.emplace_back(processes[process][size]);
        if (!trace.failure) point.choice = trace.points[size].choice;
      }
      repeats[process].repeats = {{}};
      all.push_back(&repeats[process]);
    }
    Run& run = pooled.emplace_back(study::pool_runs(all));
    set_label(run, {std::string(kArmLabel), std::string(name)});
    run.nodes = target.nodes;
    run.nics = trace.logged.nics;
    run.nic_link_layers = trace.logged.nic_link_layers;
    run.transports = trace.logged.transports;
  }
}

void record_speedups(const TuneTarget& target, const PointsByProcess& before, const PointsByProcess& after,
                     Pairing pairing, TuneRecord& record) {
  record.speedup = speedup_of(target.mix, before, after, pairing);
  record.step_gain = step_gain_of(target.mix, before, after, pairing);
  for (std::size_t size = 0; size < target.sizes.size(); ++size)
    record.by_size.push_back({target.sizes[size].collective, target.sizes[size].bytes,
                              speedup_of(target.mix, before, after, pairing, size)});
}

void throw_baseline_failure(const CandidateFailure& failure, const std::vector<Variable>& winners) {
  Strings settings{"NCCL's defaults"};
  for (const Variable& variable : winners) settings.push_back(variable.assignment());
  throw Error(
      failure.kind == CandidateStatus::wrong_results ? ExitCode::problem_found : ExitCode::cannot_measure,
      failure.with_context(fmt::format("with {}, ", join_in_prose(settings))));
}

TrialResults trace_defaults(Benchmarker& benchmarker, const TuneTarget& target) {
  benchmarker.begin_stage("tracing NCCL's algorithms");
  TrialResults trace = benchmarker.measure(target.config, target.sizes, MeasureMode::trace, "defaults");
  if (trace.failure) throw_baseline_failure(*trace.failure);
  return trace;
}

}  // namespace commroof::tuning
