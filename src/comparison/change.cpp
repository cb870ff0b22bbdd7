#include "comparison/change.hpp"

#include <cmath>

#include "analysis/summary.hpp"
#include "stats/quantiles.hpp"
#include "util/text.hpp"

namespace commroof::comparison {
namespace {

/// A process that has at most half as many of the sizes as another one is left out.
std::vector<ProcessValue> reduce_side(std::span<const LogRatios> sizes,
                                      std::vector<ProcessValue> LogRatios::* side,
                                      double (*statistic)(std::vector<double>)) {
  std::map<std::size_t, std::vector<double>> processes;
  std::size_t max_count = 0;
  for (const LogRatios& size : sizes) {
    for (const auto& [process, value] : size.*side) {
      processes[process].push_back(value);
      max_count = std::max(max_count, processes[process].size());
    }
  }
  std::vector<ProcessValue> reduced;
  for (const auto& [process, own] : processes) {
    if (2 * own.size() > max_count) reduced.push_back({process, statistic(own)});
  }
  return reduced;
}

int count_slow_processes(const std::vector<ProcessValue>& side) {
  const double limit = stats::median(values_of_processes(side)) + std::log(1.5);
  return static_cast<int>(std::ranges::count_if(side, [&](ProcessValue own) { return own.value > limit; }));
}

TimeChange estimate_change(const LogRatios& ratios, double alpha) {
  std::vector<double> a = values_of_processes(ratios.a);
  std::vector<double> b = values_of_processes(ratios.b);
  TimeChange change{ratios.from_bytes, ratios.to_bytes, ratios.a_us, ratios.b_us,
                    std::expm1(b.front() - a.front())};
  const auto with_spikes = stats::welch_difference(a, b);
  if (!with_spikes) return change;
  const int spikes = stats::pull_in_spikes(a, b);
  change.test = {stats::welch_difference(a, b).value(),
                 *with_spikes,
                 spikes,
                 static_cast<int>(a.size()),
                 static_cast<int>(b.size()),
                 alpha};
  const stats::Estimate estimate = change.test->usual.interval(alpha);
  // Two processes a side can leave an interval wider than a double holds.
  const auto as_change = [](double logarithm) { return std::expm1(std::min(logarithm, 20.0)); };
  change.change = as_change(estimate.value);
  change.low = as_change(estimate.low);
  change.high = as_change(estimate.high);
  change.direction = Direction::no_difference;
  if (change.low > 0 && change.change >= kMinChange) change.direction = Direction::slower;
  if (change.high < 0 && change.change <= -kMinChange) change.direction = Direction::faster;
  return change;
}

ProcessTimesBySize number_repeats(const RepeatTimesBySize& times) {
  ProcessTimesBySize numbered;
  for (const auto& [bytes, own] : times) {
    for (std::size_t process = 0; process < own.size(); ++process)
      numbered[bytes].push_back({process, own[process]});
  }
  return numbered;
}

}  // namespace

std::vector<double> values_of_processes(std::span<const ProcessValue> processes) {
  std::vector<double> values(processes.size());
  std::ranges::transform(processes, values.begin(), &ProcessValue::value);
  return values;
}

RepeatTimesBySize times_of(const Run& run, Placement placement) {
  RepeatTimesBySize times;
  for (const Point& point : run.points) {
    const std::vector<double> own = point.repeats_us.empty() ? std::vector{point.time_us} : point.repeats_us;
    const bool is_whole =
        own.size() == std::max<std::size_t>(run.repeats.size(), 1) && std::ranges::min(own) > 0;
    if (point.bytes > 0 && point.placement == placement && is_whole) times.try_emplace(point.bytes, own);
  }
  return times;
}

Direction combine(Direction a, Direction b) {
  if (a != b && a <= Direction::mixed && b <= Direction::mixed) return Direction::mixed;
  if (std::min(a, b) <= Direction::mixed) return std::min(a, b);
  return std::max(a, b);
}

LogRatios reduce_sizes(std::span<const LogRatios> sizes, double (*statistic)(std::vector<double>)) {
  return {sizes.front().from_bytes, sizes.back().to_bytes, reduce_side(sizes, &LogRatios::a, statistic),
          reduce_side(sizes, &LogRatios::b, statistic)};
}

CommonSizes::CommonSizes(const ProcessTimesBySize& a, const ProcessTimesBySize& b) {
  for (const auto& [bytes, of_a] : a) {
    if (!b.contains(bytes)) continue;
    LogRatios& size = sizes.emplace_back(LogRatios{bytes, bytes, of_a, b.at(bytes)});
    std::vector<double> times = values_of_processes(size.a);
    const std::vector<double> times_of_b = values_of_processes(size.b);
    size.a_us = stats::median(times);
    size.b_us = stats::median(times_of_b);
    times.insert(times.end(), times_of_b.begin(), times_of_b.end());
    const double centre = stats::median(std::move(times));
    for (auto* side : {&size.a, &size.b}) {
      for (ProcessValue& own : *side) own.value = std::log(own.value / centre);
    }
  }
  ranges.push_back(reduce_sizes(sizes, stats::median));
  // The three ranges are those of the latency-bound sizes, the bandwidth-bound ones, and those between.
  const auto middle =
      std::ranges::upper_bound(sizes, analysis::kDefaultFloorLimit, {}, &LogRatios::from_bytes);
  const auto large = std::ranges::lower_bound(sizes, 16 * kMiB, {}, &LogRatios::from_bytes);
  for (const auto range :
       {std::span(sizes.begin(), middle), std::span(middle, large), std::span(large, sizes.end())}) {
    if (range.size() > 1 && range.size() < sizes.size()) ranges.push_back(reduce_sizes(range, stats::median));
  }
}

SweepChanges changes_between(const CommonSizes& common, std::size_t comparisons) {
  // This is under 5%, since Welch's interval is only approximate, and winsorizing narrows it a little.
  const double alpha = 0.035 / static_cast<double>(comparisons);
  // Bonferroni's split is weighted. Most changes move many sizes, so the ranges get most of the budget.
  constexpr double kPartsForAll = 6;
  constexpr double kPartsForSizes = 2;
  const auto& [sizes, ranges] = common;
  const double part = alpha / (kPartsForSizes + (sizes.size() > 1 ? kPartsForAll : 0) +
                               static_cast<double>(ranges.size() - 1));

  const LogRatios& all = ranges.front();
  SweepChanges changes{.direction = Direction::no_difference,
                       .slow_processes = {count_slow_processes(all.a), count_slow_processes(all.b)}};
  for (const LogRatios& range : ranges) {
    if (sizes.size() > 1)
      changes.ranges.push_back(estimate_change(range, &range == &all ? kPartsForAll * part : part));
  }
  for (const LogRatios& size : sizes)
    changes.sizes.push_back(estimate_change(size, kPartsForSizes * part / static_cast<double>(sizes.size())));
  for (const auto* list : {&changes.ranges, &changes.sizes}) {
    for (const TimeChange& change : *list) changes.direction = combine(changes.direction, change.direction);
  }
  // A large estimate, or an interval that spans a factor of three, is no evidence that nothing changed.
  constexpr double kLargeChange = 1.1;
  const TimeChange& overall = changes.overall();
  if (changes.direction == Direction::no_difference &&
      (std::abs(std::log1p(overall.change)) > std::log(kLargeChange) ||
       1 + overall.high.value() > 3 * (1 + overall.low.value())))
    changes.direction = Direction::unknown_noise;
  return changes;
}

SweepChanges changes_between(const RepeatTimesBySize& a, const RepeatTimesBySize& b,
                             std::size_t comparisons) {
  return changes_between(CommonSizes(number_repeats(a), number_repeats(b)), comparisons);
}

std::string describe_range(const TimeChange& change) {
  return change.from_bytes == change.to_bytes
             ? format_size(change.from_bytes)
             : fmt::format("{} to {}", format_size(change.from_bytes), format_size(change.to_bytes));
}

}  // namespace commroof::comparison
