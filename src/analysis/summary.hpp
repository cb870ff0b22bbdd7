#pragma once

#include <optional>
#include <vector>

#include "result/result.hpp"

namespace commroof::analysis {

inline constexpr Bytes kDefaultFloorLimit = 64 * kKiB;

/// T = alpha + M / B.
struct CostModel {
  double alpha_us;
  double algbw_gbs;
  double median_error;  ///< Relative to the measured time.
  double worst_error;
  Bytes worst_bytes;
};

struct Summary {
  std::optional<double> floor_us{};  ///< The median time of the sizes up to the limit.
  std::optional<double> min_time_us{};
  std::optional<Point> peak{};  ///< The point with the highest busbw.
  std::optional<double> peak_link_gbs{};
  std::optional<Bytes> half_peak_bytes{};
  std::optional<CostModel> fit{};
};

/// The points that figures are read from: sizes above 0, ascending, out of place where the run has both.
std::vector<Point> curve_of(const Run& run);

/// The largest size up to which most of the curve times the host starting operations.
std::optional<Point> last_launch_bound_point(const Run& run);

/// Empty for a time-sliced run, whose timings mean nothing, and for a job's sizes, which have no floor or
/// peak.
Summary summarize(const Run& run, Bytes floor_limit = kDefaultFloorLimit);

}  // namespace commroof::analysis
