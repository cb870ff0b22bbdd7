#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace commroof::stats {

/// Interpolates between order statistics. The values must not be empty.
double quantile(std::vector<double> values, double probability);
double median(std::vector<double> values);
/// Of two middle values this is the lower, so it stays put even if half of the values are too high.
double lower_median(std::vector<double> values);

/// Over the items that have the figure.
template <class Item, class Figure>
std::optional<double> median_of(const std::vector<const Item*>& items, Figure figure) {
  std::vector<double> values;
  for (const Item* item : items) {
    if (const std::optional<double> value = figure(*item)) values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(median(values));
}

struct Interval {
  double low;
  double high;
};

/// With fewer, even the whole range misses the median more than 5% of the time.
inline constexpr std::size_t kMinSamplesForInterval = 6;

/// A 95% interval of the median between two order statistics. It assumes no distribution, since timings
/// have heavy tails, but does assume independent samples.
std::optional<Interval> median_interval(std::vector<double> values);

}  // namespace commroof::stats
