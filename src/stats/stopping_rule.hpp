#pragma once

#include <cstddef>
#include <vector>

namespace commroof::stats {

/// Sample until the median's interval is tight, or time is up.
struct StoppingRule {
  double precision = 0.01;  ///< The interval's whole width over the median.
  double budget_s = 0.5;

  /// Samples are in seconds per operation. The answer depends on them alone, so ranks decide alike.
  [[nodiscard]] bool is_met(const std::vector<double>& samples, int operations_per_sample) const;
};

}  // namespace commroof::stats
