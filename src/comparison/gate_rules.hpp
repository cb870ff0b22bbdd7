#pragma once

// What one estimated change means for a gate.

#include "comparison/change.hpp"

namespace commroof::comparison {

/// Why a change keeps a gate from passing.
struct Objection {
  /// From the weakest to the strongest.
  enum class Kind : std::uint8_t {
    too_noisy,       ///< The estimate is within the limit, but a large regression cannot be ruled out.
    slow_processes,  ///< The usual process is within the limit, but the mean of all is not.
    over_limit,      ///< The estimate is over the limit, and may be noise.
    shown_slower,
  };

  Kind kind = Kind::too_noisy;
  TimeChange
      change{};  ///< Its `change` is the figure that matters: the estimate, the mean or the upper bound.
  int runs_needed = 0;  ///< A side, unless it is shown slower.
};

/// The regression that noisy data must rule out to pass a gate with that limit.
double large_regression(double allowed);

/// The change that is ruled out with 95% confidence. Nothing if the noise is unknown.
std::optional<double> upper_bound_of(const TimeChange& change);

/// For a change that sums up many timings: a range of sizes, or a level of load. `is_whole` says that it
/// covers everything that a process measured.
std::optional<Objection> object_to_range(const TimeChange& change, double allowed, bool is_whole);

/// For the ranges, the single sizes and the sizes in a row of one of that many series.
std::vector<Objection> object_to_sweep(const SweepChanges& changes, double allowed, std::size_t series);

}  // namespace commroof::comparison
