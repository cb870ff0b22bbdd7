#include "analysis/change.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "analysis/summary.hpp"
#include "stats/difference.hpp"
#include "stats/quantiles.hpp"

namespace commroof::analysis {
namespace {

using Logarithms = std::vector<std::optional<double>>;

/// One size's logarithms of time, less their common centre, so that sizes can be taken together.
struct SizeEvidence {
  Bytes bytes;
  Logarithms a;
  Logarithms b;
};

double median_time(std::vector<double> times) {
  std::erase(times, kNotMeasured);
  return stats::median(times);
}

SizeEvidence evidence_of(Bytes bytes, const std::vector<double>& a, const std::vector<double>& b) {
  std::vector<double> both = a;
  both.insert(both.end(), b.begin(), b.end());
  const double centre = median_time(both);
  const auto logarithms = [&](const std::vector<double>& times) {
    Logarithms all(times.size());
    for (std::size_t i = 0; i < times.size(); ++i) {
      if (times[i] > kNotMeasured) all[i] = std::log(times[i] / centre);
    }
    return all;
  };
  return {bytes, logarithms(a), logarithms(b)};
}

/// Each process's median over the sizes, which a spike at one size does not move. A process with at most half
/// as many of them as another cannot speak for the range.
std::vector<double> by_process(std::span<const SizeEvidence> sizes, Logarithms SizeEvidence::* side) {
  std::vector<std::vector<double>> processes((sizes.front().*side).size());
  for (const SizeEvidence& size : sizes) {
    for (std::size_t i = 0; i < processes.size(); ++i) {
      if (const auto logarithm = (size.*side).at(i)) processes[i].push_back(*logarithm);
    }
  }
  const std::size_t most = std::ranges::max(processes, {}, &std::vector<double>::size).size();
  std::vector<double> levels;
  for (const std::vector<double>& own : processes) {
    if (2 * own.size() > most) levels.push_back(stats::median(own));
  }
  return levels;
}

int count_slow(const std::vector<double>& levels) {
  const double edge = stats::median(levels) + std::log(1.5);
  return static_cast<int>(std::ranges::count_if(levels, [&](double level) { return level > edge; }));
}

Change change_over(std::span<const SizeEvidence> sizes, double alpha) {
  const std::vector<double> a = by_process(sizes, &SizeEvidence::a);
  const std::vector<double> b = by_process(sizes, &SizeEvidence::b);
  Change change{.from_bytes = sizes.front().bytes,
                .to_bytes = sizes.back().bytes,
                .change = std::expm1(b.front() - a.front())};
  const auto estimate = stats::difference_of_means(a, b, alpha);
  if (!estimate) return change;
  // Two processes a side can leave an interval wider than a double holds.
  const auto as_change = [](double logarithm) { return std::expm1(std::min(logarithm, 20.0)); };
  change.change = as_change(estimate->value);
  change.low = as_change(estimate->low);
  change.high = as_change(estimate->high);
  change.direction = Direction::no_difference;
  if (change.low > 0 && change.change >= kLeastChange) change.direction = Direction::slower;
  if (change.high < 0 && change.change <= -kLeastChange) change.direction = Direction::faster;
  return change;
}

/// Those of the latency-bound, middle and bandwidth-bound sizes that are more than one and not all.
std::vector<std::span<const SizeEvidence>> bands_of(const std::vector<SizeEvidence>& sizes) {
  const auto middle = std::ranges::upper_bound(sizes, kDefaultFloorLimit, {}, &SizeEvidence::bytes);
  const auto large = std::ranges::lower_bound(sizes, 16 * kMiB, {}, &SizeEvidence::bytes);
  std::vector<std::span<const SizeEvidence>> bands{
      {sizes.begin(), middle}, {middle, large}, {large, sizes.end()}};
  std::erase_if(bands, [&](const auto& band) { return band.size() < 2 || band.size() == sizes.size(); });
  return bands;
}

}  // namespace

TimesBySize times_of(const Run& run, Placement placement) {
  TimesBySize times;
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

bool share_a_size(const TimesBySize& a, const TimesBySize& b) {
  return std::ranges::any_of(a, [&](const auto& size) { return b.contains(size.first); });
}

Changes changes_between(const TimesBySize& a, const TimesBySize& b, std::size_t comparisons) {
  // Under 5%, since Welch's interval is only approximate, and pulling spikes in narrows it a little.
  const double alpha = 0.035 / static_cast<double>(comparisons);
  // Most changes move many sizes, so the tests of ranges get most of the allowed error.
  constexpr double kShareOfAll = 6;
  constexpr double kShareOfSizes = 2;
  std::vector<SizeEvidence> sizes;
  for (const auto& [bytes, times] : a) {
    if (b.contains(bytes)) sizes.push_back(evidence_of(bytes, times, b.at(bytes)));
  }
  const auto bands = bands_of(sizes);
  const double share =
      alpha / (kShareOfSizes + (sizes.size() > 1 ? kShareOfAll : 0) + static_cast<double>(bands.size()));

  Changes changes{.direction = Direction::no_difference,
                  .slow_processes = {count_slow(by_process(sizes, &SizeEvidence::a)),
                                     count_slow(by_process(sizes, &SizeEvidence::b))}};
  if (sizes.size() > 1) changes.ranges.push_back(change_over(sizes, kShareOfAll * share));
  for (const auto& band : bands) changes.ranges.push_back(change_over(band, share));
  for (const SizeEvidence& size : sizes) {
    Change& change = changes.sizes.emplace_back(
        change_over({&size, 1}, kShareOfSizes * share / static_cast<double>(sizes.size())));
    change.a_us = median_time(a.at(size.bytes));
    change.b_us = median_time(b.at(size.bytes));
  }
  for (const auto* list : {&changes.ranges, &changes.sizes}) {
    for (const Change& change : *list) changes.direction = combine(changes.direction, change.direction);
  }
  // An interval that spans a factor of three has not found that nothing changed.
  const Change& overall = changes.overall();
  if (changes.direction == Direction::no_difference &&
      1 + overall.high.value() > 3 * (1 + overall.low.value()))
    changes.direction = Direction::unknown_noise;
  return changes;
}

}  // namespace commroof::analysis
