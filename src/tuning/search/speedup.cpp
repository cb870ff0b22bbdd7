#include "tuning/search/speedup.hpp"

#include <algorithm>
#include <cmath>

#include "stats/difference.hpp"

namespace commroof::tuning {

std::vector<double> times_in(const std::vector<Point>& points) {
  std::vector<double> times(points.size());
  std::ranges::transform(points, times.begin(), &Point::time_us);
  return times;
}

Point median_point(const Trial& wanted, const std::vector<Trial>& trials, const std::vector<Point>& points) {
  std::vector<const Point*> own;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (trials[i] == wanted) own.push_back(&points.at(i));
  }
  std::ranges::sort(own, {}, &Point::time_us);
  return *own.at(own.size() / 2);
}

double score_of(const std::vector<double>& times_us) {
  double sum = 0;
  for (const double time : times_us) sum += std::log(time);
  return sum / static_cast<double>(times_us.size());
}

Speedup speedup_of(const ProcessTimes& before, const ProcessTimes& after, Pairing pairing, std::optional<std::size_t> size,
                   double alpha) {
  const auto scores = [&](const ProcessTimes& times) {
    std::vector<double> all;
    for (const std::vector<double>& own : times)
      all.push_back(size ? std::log(own.at(*size)) : score_of(own));
    return all;
  };
  const stats::Estimate saved =
      pairing == Pairing::same_processes
          ? stats::difference_of_pairs(scores(after), scores(before), alpha).value()
          : stats::difference_of_means(scores(after), scores(before), alpha).value();
  // Few processes can leave an interval wider than a double holds.
  const auto as_factor = [](double logarithm) { return std::exp(std::clamp(logarithm, -20.0, 20.0)); };
  return {as_factor(saved.value), as_factor(saved.low), as_factor(saved.high)};
}

}  // namespace commroof::tuning
