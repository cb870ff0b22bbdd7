#pragma once

#include <optional>
#include <vector>

namespace commroof::stats {

struct Observation {
  double x;
  double y;  ///< Above 0.
};

struct Line {
  double intercept;
  double slope;
  [[nodiscard]] double at(double x) const { return intercept + (slope * x); }
};

/// Least squares on the relative error. Times span five decades, so absolute errors would fit the largest
/// sizes alone. Nothing if all x are the same.
std::optional<Line> fit_line_relative(const std::vector<Observation>& observations);

}  // namespace commroof::stats
