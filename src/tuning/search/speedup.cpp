#include "tuning/search/speedup.hpp"

#include <algorithm>
#include <cmath>

#include "stats/difference.hpp"

namespace commroof::tuning {

Point median_point(const Trial& wanted, const std::vector<Trial>& trials, const std::vector<Point>& points) {
  std::vector<const Point*> own;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (trials[i] == wanted) own.push_back(&points.at(i));
  }
  std::ranges::sort(own, {}, &Point::time_us);
  return *own.at(own.size() / 2);
}

double mean_log_time(const std::vector<Point>& points) {
  double sum = 0;
  for (const Point& point : points) sum += std::log(point.time_us);
  return sum / static_cast<double>(points.size());
}

Speedup speedup_of(const PointsByProcess& before, const PointsByProcess& after, Pairing pairing,
                   std::optional<std::size_t> size, double alpha) {
  const auto scores = [&](const PointsByProcess& processes) {
    std::vector<double> all;
    for (const std::vector<Point>& own : processes)
      all.push_back(size ? std::log(own.at(*size).time_us) : mean_log_time(own));
    return all;
  };
  const stats::Estimate saved =
      pairing == Pairing::same_processes
          ? stats::difference_of_pairs(scores(after), scores(before), alpha).value()
          : stats::difference_of_means(scores(after), scores(before), alpha).value();
  // With few processes, the interval can be wider than a double can hold.
  const auto as_factor = [](double logarithm) { return std::exp(std::clamp(logarithm, -20.0, 20.0)); };
  return {as_factor(saved.value), as_factor(saved.low), as_factor(saved.high)};
}

}  // namespace commroof::tuning
