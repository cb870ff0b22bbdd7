#include "comparison/change.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "analysis/summary.hpp"
#include "stats/quantiles.hpp"
#include "util/text.hpp"

namespace commroof::comparison {
namespace {

/// One size's logarithms of time, less their common centre, so that sizes can be taken together.
struct SizeEvidence {
  Bytes bytes;
  std::vector<Sample> a;
  std::vector<Sample> b;
};

std::vector<double> sample_values(std::span<const Sample> samples) {
  std::vector<double> values;
  values.reserve(samples.size());
  for (const Sample& sample : samples) values.push_back(sample.value);
  return values;
}

std::vector<SizeEvidence> evidence_of(const SamplesBySize& a, const SamplesBySize& b) {
  std::vector<SizeEvidence> sizes;
  for (const auto& [bytes, ours] : a) {
    const auto theirs = b.find(bytes);
    if (theirs == b.end()) continue;
    std::vector<double> both = sample_values(ours);
    for (const Sample& sample : theirs->second) both.push_back(sample.value);
    const double centre = stats::median(std::move(both));
    SizeEvidence& size = sizes.emplace_back(SizeEvidence{bytes, ours, theirs->second});
    for (auto* side : {&size.a, &size.b}) {
      for (Sample& sample : *side) sample.value = std::log(sample.value / centre);
    }
  }
  return sizes;
}

/// Each process's level over the sizes, by a statistic that a spike at one size does not move. A process with
/// at most half as many of them as another cannot speak for the range.
std::vector<Sample> levels_of_side(std::span<const SizeEvidence> sizes,
                                   std::vector<Sample> SizeEvidence::* side, const auto& statistic) {
  if (sizes.size() == 1) return sizes.front().*side;
  std::map<std::size_t, std::vector<double>> processes;
  std::size_t most = 0;
  for (const SizeEvidence& size : sizes) {
    for (const Sample& sample : size.*side) {
      std::vector<double>& own = processes[sample.process];
      own.push_back(sample.value);
      most = std::max(most, own.size());
    }
  }
  std::vector<Sample> levels;
  for (auto& [process, own] : processes) {
    if (2 * own.size() > most) levels.push_back({process, statistic(own)});
  }
  return levels;
}

ProcessLevels levels_over(std::span<const SizeEvidence> sizes) {
  const auto median = [](const std::vector<double>& values) { return stats::median(values); };
  return {sizes.front().bytes, sizes.back().bytes, levels_of_side(sizes, &SizeEvidence::a, median),
          levels_of_side(sizes, &SizeEvidence::b, median)};
}

int count_slow(const std::vector<Sample>& levels) {
  const double edge = stats::median(sample_values(levels)) + std::log(1.5);
  return static_cast<int>(std::ranges::count_if(levels, [&](Sample level) { return level.value > edge; }));
}

TimeChange change_over(const ProcessLevels& levels, double alpha) {
  std::vector<double> a = sample_values(levels.a);
  std::vector<double> b = sample_values(levels.b);
  TimeChange change{.from_bytes = levels.from_bytes,
                    .to_bytes = levels.to_bytes,
                    .change = std::expm1(b.front() - a.front())};
  const auto with_spikes = stats::welch_difference(a, b);
  if (!with_spikes) return change;
  const int spikes = stats::pull_in_spikes(a, b);
  change.basis = {stats::welch_difference(a, b).value(),
                  *with_spikes,
                  spikes,
                  static_cast<int>(a.size()),
                  static_cast<int>(b.size()),
                  alpha};
  const stats::Estimate estimate = change.basis->usual.interval(alpha);
  // Two processes a side can leave an interval wider than a double holds.
  const auto as_change = [](double logarithm) { return std::expm1(std::min(logarithm, 20.0)); };
  change.change = as_change(estimate.value);
  change.low = as_change(estimate.low);
  change.high = as_change(estimate.high);
  change.direction = Direction::no_difference;
  if (change.low > 0 && change.change >= kLeastChange) change.direction = Direction::slower;
  if (change.high < 0 && change.change <= -kLeastChange) change.direction = Direction::faster;
  return change;
}

SamplesBySize as_samples(const RepeatTimesBySize& times) {
  SamplesBySize samples;
  for (const auto& [bytes, own] : times) {
    for (std::size_t process = 0; process < own.size(); ++process)
      samples[bytes].push_back({process, own[process]});
  }
  return samples;
}

/// Those of the latency-bound, middle and bandwidth-bound sizes that are more than one and not all.
std::vector<std::span<const SizeEvidence>> bands_of(const std::vector<SizeEvidence>& sizes) {
  const auto middle = std::ranges::upper_bound(sizes, analysis::kDefaultFloorLimit, {}, &SizeEvidence::bytes);
  const auto large = std::ranges::lower_bound(sizes, 16 * kMiB, {}, &SizeEvidence::bytes);
  std::vector<std::span<const SizeEvidence>> bands{
      {sizes.begin(), middle}, {middle, large}, {large, sizes.end()}};
  std::erase_if(bands, [&](const auto& band) { return band.size() < 2 || band.size() == sizes.size(); });
  return bands;
}

}  // namespace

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

SweepChanges changes_between(const SamplesBySize& a, const SamplesBySize& b, std::size_t comparisons) {
  // Under 5%, since Welch's interval is only approximate, and pulling spikes in narrows it a little.
  const double alpha = 0.035 / static_cast<double>(comparisons);
  // Most changes move many sizes, so the tests of ranges get most of the allowed error.
  constexpr double kShareOfAll = 6;
  constexpr double kShareOfSizes = 2;
  const std::vector<SizeEvidence> sizes = evidence_of(a, b);
  const auto bands = bands_of(sizes);
  const double share =
      alpha / (kShareOfSizes + (sizes.size() > 1 ? kShareOfAll : 0) + static_cast<double>(bands.size()));

  const ProcessLevels all = levels_over(sizes);
  SweepChanges changes{.direction = Direction::no_difference,
                       .slow_processes = {count_slow(all.a), count_slow(all.b)}};
  if (sizes.size() > 1) changes.ranges.push_back(change_over(all, kShareOfAll * share));
  for (const auto& band : bands) changes.ranges.push_back(change_over(levels_over(band), share));
  for (const SizeEvidence& size : sizes) {
    TimeChange& change = changes.sizes.emplace_back(
        change_over(levels_over({&size, 1}), kShareOfSizes * share / static_cast<double>(sizes.size())));
    change.a_us = stats::median(sample_values(a.at(size.bytes)));
    change.b_us = stats::median(sample_values(b.at(size.bytes)));
  }
  for (const auto* list : {&changes.ranges, &changes.sizes}) {
    for (const TimeChange& change : *list) changes.direction = combine(changes.direction, change.direction);
  }
  // Neither a large estimate nor an interval that spans a factor of three has found that nothing changed.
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
  return changes_between(as_samples(a), as_samples(b), comparisons);
}

std::vector<ProcessLevels> levels_by_range(const SamplesBySize& a, const SamplesBySize& b) {
  const std::vector<SizeEvidence> sizes = evidence_of(a, b);
  std::vector<ProcessLevels> ranges{levels_over(sizes)};
  for (const auto& band : bands_of(sizes)) ranges.push_back(levels_over(band));
  return ranges;
}

std::vector<ProcessLevels> levels_by_stretch(const SamplesBySize& a, const SamplesBySize& b) {
  const std::vector<SizeEvidence> sizes = evidence_of(a, b);
  const auto least = [](const std::vector<double>& values) { return std::ranges::min(values); };
  std::vector<ProcessLevels> stretches;
  for (std::size_t first = 0; first < sizes.size(); ++first) {
    const std::size_t length = sizes[first].bytes >= 64 * kMiB ? 2 : 3;
    if (first + length > sizes.size()) continue;
    const auto stretch = std::span(sizes).subspan(first, length);
    stretches.push_back({stretch.front().bytes, stretch.back().bytes,
                         levels_of_side(stretch, &SizeEvidence::a, least),
                         levels_of_side(stretch, &SizeEvidence::b, least)});
  }
  return stretches;
}

std::string describe_range(const TimeChange& change) {
  return change.from_bytes == change.to_bytes
             ? format_size(change.from_bytes)
             : fmt::format("{} to {}", format_size(change.from_bytes), format_size(change.to_bytes));
}

}  // namespace commroof::comparison
