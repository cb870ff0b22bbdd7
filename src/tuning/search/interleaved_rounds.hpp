#pragma once

// The measurement that is reported: several arms in turn, each time in fresh processes.

#include "tuning/benchmarker.hpp"
#include "tuning/search/speedup.hpp"

namespace commroof::tuning {

inline constexpr int kMinRounds = 3;

/// How often one process times a pin. Up to 16 MiB, another reading costs far less than another process.
std::size_t timings_per_process(const Trial& trial);

struct MeasuredArm {
  std::string name;
  ProcessConfig config;
  std::vector<TunerOverride> overrides{};  ///< If given, each process times every size without and with its pin.

  std::vector<std::vector<Point>> plain{};  ///< By process and size.
  std::vector<std::vector<Point>> with_overrides{};
  std::vector<Run> runs{};  ///< Without points.
  std::optional<CandidateFailure> failure{};
  bool override_may_have_failed = false;  ///< Of the failure.
};

ProcessTimes times_of(const std::vector<std::vector<Point>>& processes);

/// From kMinRounds to kUsualRepeats, as time allows. The count never depends on the times seen, which
/// would bias them. An arm that fails drops out; if it is the first, the rounds end.
int run_rounds(Benchmarker& benchmarker, const TuneTarget& target, std::vector<MeasuredArm>& arms, Seconds deadline);

/// One run for each collective, which pools the processes. `trace` gives the choices.
std::vector<Run> pooled_runs(const TuneTarget& target, const MeasuredArm& arm,
                             const std::vector<std::vector<Point>>& processes, std::string_view name,
                             const TrialResults& trace);

std::vector<SizeSpeedup> speedups_by_size(const TuneTarget& target, const ProcessTimes& before, const ProcessTimes& after,
                                          Pairing pairing);

/// The trace of what everything is compared with. Throws if it fails.
TrialResults trace_defaults(Benchmarker& benchmarker, const TuneTarget& target);
/// Throws the error that a failure of the control is.
[[noreturn]] void fail_with_defaults(const CandidateFailure& failure, const std::vector<Variable>& winners = {});

}  // namespace commroof::tuning
