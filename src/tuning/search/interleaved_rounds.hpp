#pragma once

// The reported times come from rounds in which every arm runs once, in fresh processes and in shuffled order.

#include "tuning/benchmarker.hpp"
#include "tuning/search/speedup.hpp"

namespace commroof::tuning {

/// Small sizes are timed several times in a process, since that costs far less than another process.
std::size_t timings_per_process(const Trial& trial);

struct MeasuredArm {
  std::string name;
  ProcessConfig config;
  std::vector<TunerOverride> overrides{};  ///< If given, each size is timed without and with its override.

  PointsByProcess plain{};
  PointsByProcess with_overrides{};
  std::vector<Run> runs{};  ///< They have no points.
  std::optional<CandidateFailure> failure{};
  bool override_may_have_failed = false;
};

/// Runs 3 to kUsualRepeats rounds as time allows, and returns their number. That never depends on the times
/// seen, which would bias them. An arm that fails drops out, and if it is the first, the rounds end.
int run_rounds(Benchmarker& benchmarker, const TuneTarget& target, std::vector<MeasuredArm>& arms,
               Seconds deadline);

/// Pools the processes into one run for each collective, with the algorithms that `trace` shows.
void add_pooled_runs(const TuneTarget& target, const MeasuredArm& arm, const PointsByProcess& processes,
                     std::string_view name, const TrialResults& trace, std::vector<Run>& pooled);

/// Sets the record's speedup, both over all sizes and by size, and what that saves a job's step.
void record_speedups(const TuneTarget& target, const PointsByProcess& before, const PointsByProcess& after,
                     Pairing pairing, TuneRecord& record);

/// Throws if NCCL's defaults fail, since everything is compared with them.
TrialResults trace_defaults(Benchmarker& benchmarker, const TuneTarget& target);
[[noreturn]] void throw_baseline_failure(const CandidateFailure& failure,
                                         const std::vector<Variable>& winners = {});

}  // namespace commroof::tuning
