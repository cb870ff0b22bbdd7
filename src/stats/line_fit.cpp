#include "stats/line_fit.hpp"

#include <algorithm>

namespace commroof::stats {

std::optional<Line> fit_line_relative(const std::vector<Observation>& observations) {
  const auto differs = [&](const Observation& other) { return other.x != observations.front().x; };
  if (std::ranges::none_of(observations, differs)) return std::nullopt;

  double total_weight = 0;
  double mean_x = 0;
  double mean_y = 0;
  for (const auto& [x, y] : observations) {
    const double weight = 1 / (y * y);
    total_weight += weight;
    mean_x += weight * x;
    mean_y += weight * y;
  }
  mean_x /= total_weight;
  mean_y /= total_weight;

  double covariance = 0;
  double variance = 0;
  for (const auto& [x, y] : observations) {
    covariance += (x - mean_x) * (y - mean_y) / (y * y);
    variance += (x - mean_x) * (x - mean_x) / (y * y);
  }
  const double slope = covariance / variance;
  return Line{.intercept = mean_y - (slope * mean_x), .slope = slope};
}

}  // namespace commroof::stats
