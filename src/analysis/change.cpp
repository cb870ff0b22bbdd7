#include "analysis/change.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "analysis/summary.hpp"
#include "stats/difference.hpp"
#include "stats/quantiles.hpp"

namespace commroof::analysis {
namespace {

/// One size's logarithms of time, less their common centre, so that sizes can be taken together.
struct SizeEvidence {
  Bytes bytes;
  std::vector<double> a;
  std::vector<double> b;
};

SizeEvidence evidence_of(Bytes bytes, std::vector<double> a, std::vector<double> b) {
  std::vector<double> both = a;
  both.insert(both.end(), b.begin(), b.end());
  const double centre = stats::median(both);
  for (std::vector<double>* side : {&a, &b}) {
    for (double& time : *side) time = std::log(time / centre);
  }
  return {bytes, std::move(a), std::move(b)};
}

/// Each process's median over the sizes, which a spike at one size does not move.
std::vector<double> by_process(std::span<const SizeEvidence> sizes,
                               std::vector<double> SizeEvidence::* side) {
  std::vector<double> levels((sizes.front().*side).size());
  for (std::size_t process = 0; process < levels.size(); ++process) {
    std::vector<double> own;
    for (const SizeEvidence& size : sizes) own.push_back((size.*side).at(process));
    levels[process] = stats::median(own);
  }
  return levels;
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

  Changes changes{.direction = Direction::no_difference};
  if (sizes.size() > 1) changes.ranges.push_back(change_over(sizes, kShareOfAll * share));
  for (const auto& band : bands) changes.ranges.push_back(change_over(band, share));
  for (const SizeEvidence& size : sizes) {
    Change& change = changes.sizes.emplace_back(
        change_over({&size, 1}, kShareOfSizes * share / static_cast<double>(sizes.size())));
    change.a_us = stats::median(a.at(size.bytes));
    change.b_us = stats::median(b.at(size.bytes));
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
