#include "stats/quantiles.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace commroof::stats {
namespace {

/// The largest k for which at most 2.5% of fair trials have fewer than k successes.
std::size_t lower_order(std::size_t trials) {
  const auto n = static_cast<double>(trials);
  double log_term = -n * std::numbers::ln2;
  double tail = 0;
  for (std::size_t k = 0;; ++k) {
    tail += std::exp(log_term);
    if (tail > 0.025) return k;
    log_term += std::log((n - static_cast<double>(k)) / static_cast<double>(k + 1));
  }
}

}  // namespace

double quantile(std::vector<double> values, double probability) {
  std::ranges::sort(values);
  const double position = probability * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, values.size() - 1);
  return std::lerp(values.at(below), values.at(above), position - static_cast<double>(below));
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

double lower_median(std::vector<double> values) {
  const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::optional<Interval> median_interval(std::vector<double> values) {
  const std::size_t order = lower_order(values.size());
  if (order == 0) return std::nullopt;
  std::ranges::sort(values);
  return Interval{values[order - 1], values[values.size() - order]};
}

}  // namespace commroof::stats
