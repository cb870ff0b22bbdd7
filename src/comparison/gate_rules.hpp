#pragma once

// What one estimated change means for a gate.

#include "comparison/change.hpp"

namespace commroof::comparison {

/// Why a change keeps a gate from passing.
struct GateBlocker {
  /// From the weakest to the strongest.
  enum class Kind : std::uint8_t {
    too_noisy,       ///< The estimate is within the limit, but a large regression cannot be ruled out.
    slow_processes,  ///< The typical process is within the limit, but the mean of all is not.
    over_limit,      ///< The estimate is over the limit, and may be noise.
    shown_slower,
  };

  Kind kind = Kind::too_noisy;
  TimeChange change{};  ///< Its `change` is the estimate, the mean or the upper bound, by kind.
  int runs_needed = 0;  ///< Per side. It is 0 if B is shown to be slower.
};

/// Returns the change's one-sided 95% upper bound, or nothing if the noise is unknown.
std::optional<double> upper_bound_of(const TimeChange& change);

/// Checks a change that sums up many timings: a range of sizes, or a level of load. `is_whole` says that it
/// covers everything that a process measured.
std::optional<GateBlocker> blocker_of_range(const TimeChange& change, double allowed, bool is_whole);

/// Checks the ranges, the single sizes and the consecutive sizes of one among that many series.
std::vector<GateBlocker> blockers_of_sweep(const SweepChanges& changes, double allowed, std::size_t series);

}  // namespace commroof::comparison
