#pragma once

#include <cstddef>
#include <vector>

namespace commroof::stats {

/// Sample until the median's interval is tight, or time is up.
struct StoppingRule {
  double precision = 0.01;  ///< The interval's whole width over the median.
  double budget_s = 0.05;
  /// Slow operations get this many samples to tighten, however long they take: 12 is the fewest whose
  /// interval leaves out two outliers on each side.
  std::size_t patience = 12;

  /// Depends on the samples alone, so ranks that share them decide alike. A sample is `seconds_per_unit`
  /// times its value long.
  [[nodiscard]] bool is_met(const std::vector<double>& samples, double seconds_per_unit) const;
};

}  // namespace commroof::stats
