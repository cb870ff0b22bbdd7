#pragma once

// The measurement that is reported: several arms in turn, each time in fresh processes.

#include "tuning/lab.hpp"
#include "tuning/search/speedup.hpp"

namespace commroof::tuning {

inline constexpr int kMinRounds = 3;

/// How often one process times a pin. Up to 16 MiB, another reading costs far less than another process.
std::size_t readings_of(const Trial& trial);

struct MeasuredArm {
  std::string name;
  Setup setup;
  std::vector<TunerOverride> pins{};  ///< If given, each process times every size without and with its pin.

  std::vector<std::vector<Point>> plain{};  ///< By process and size.
  std::vector<std::vector<Point>> with_pins{};
  std::vector<Run> runs{};  ///< Without points.
  std::optional<Rejection> failure{};
  bool pin_is_suspect = false;  ///< Of the failure.
};

Times times_of(const std::vector<std::vector<Point>>& processes);

/// From kMinRounds to kUsualRepeats, as time allows. The count never depends on the times seen, which
/// would bias them. An arm that fails drops out; if it is the first, the rounds end.
int run_rounds(Lab& lab, const Goal& goal, std::vector<MeasuredArm>& arms, Seconds deadline);

/// One run for each collective, which pools the processes. `trace` gives the choices.
std::vector<Run> pooled_runs(const Goal& goal, const MeasuredArm& arm,
                             const std::vector<std::vector<Point>>& processes, std::string_view name,
                             const Reading& trace);

std::vector<SizeSpeedup> speedups_by_size(const Goal& goal, const Times& before, const Times& after,
                                          Pairing pairing);

/// The trace of what everything is compared with. Throws if it fails.
Reading trace_defaults(Lab& lab, const Goal& goal);
/// Throws the error that a failure of the control is.
[[noreturn]] void fail_with_defaults(const Rejection& failure, const std::vector<Variable>& winners = {});

}  // namespace commroof::tuning
