#pragma once

// Compares a job's calls with the same calls on the idle machine, and those with healthy hardware.

#include "analysis/traces/job_calls.hpp"

namespace commroof::analysis {

/// The times are those of one call.
struct IdleCall {
  JobCall call;
  const Run* run = nullptr;
  double idle_us = 0;
  std::optional<double> job_us{};
  std::optional<healthy::HealthyTime> healthy{};
  std::optional<MissingFact> job_doubt{};      ///< Why the job's time cannot be compared with the idle one.
  std::optional<MissingFact> machine_doubt{};  ///< Why the idle time is neither healthy nor slow.
  bool is_slower_in_job = false;
  bool is_slow_when_idle = false;
};

struct IdleComparison {
  std::vector<IdleCall> calls{};  ///< Only those that were measured, the costliest first.
  bool machine_is_slow = false;
  bool job_is_slower = false;
  double job_excess_us = 0;  ///< In a step, over the idle machine's time.
  /// With these unset and the flags above false, the job is as fast as the idle machine, and that is healthy.
  std::optional<MissingFact> job_doubt{};
  std::optional<MissingFact> machine_doubt{};
  Strings unmeasured_hosts{};  ///< Those of the job that took no part in the measurement.
};

/// Gives nothing unless the result holds one job and the runs of `run --from`.
std::optional<IdleComparison> compare_with_idle(const Result& result);

}  // namespace commroof::analysis
