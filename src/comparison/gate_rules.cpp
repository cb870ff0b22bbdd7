#include "comparison/gate_rules.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "stats/quantiles.hpp"

namespace commroof::comparison {
namespace {

/// The regression that noisy data must rule out to pass a gate with that limit.
double large_regression_limit(double allowed) { return 3 * std::max(allowed, kMinChange); }

/// The sample size per side at which a one-sided test at level `tail` detects an effect of `distance` with
/// 80% power. It is always more than the runs at hand.
int runs_to_resolve(double distance, double tail, const stats::Difference& difference,
                    const WelchTest& test) {
  constexpr double kZForPower = 0.84;
  constexpr double kMaxRuns = 1e6;
  const double variance =
      std::pow(difference.standard_error, 2) / ((1.0 / test.a_processes) + (1.0 / test.b_processes));
  const auto needed = [&](double runs) {
    return 2 * variance * std::pow((stats::t_quantile((2 * runs) - 2, tail) + kZForPower) / distance, 2);
  };
  double runs =
      std::clamp(std::floor(needed(kMaxRuns)), std::min(test.a_processes, test.b_processes) + 1.0, kMaxRuns);
  while (runs < kMaxRuns && runs < needed(runs)) runs += 1;
  return static_cast<int>(runs);
}

/// Returns the runs per side that would show that a change of this size is real.
int runs_to_confirm(const TimeChange& change) {
  // With one process a side, the drift is taken to be that of small sizes in the reference study.
  constexpr double kUsualDrift = 0.08;
  const WelchTest test =
      change.test.value_or(WelchTest{.usual = {.standard_error = kUsualDrift * std::numbers::sqrt2},
                                     .a_processes = 1,
                                     .b_processes = 1,
                                     .alpha = 0.01});
  return runs_to_resolve(std::log1p(std::max(change.change, kMinChange)), test.alpha / 2, test.usual, test);
}

GateBlocker blocker_over_limit(const TimeChange& change) {
  if (change.low > 0) return {GateBlocker::Kind::shown_slower, change};
  return {GateBlocker::Kind::over_limit, change, runs_to_confirm(change)};
}

/// Among many sizes, noise or a spike takes some over the limit. So one counts only if it stands out among
/// that many, or if it is likely to be over the limit whatever its noise.
bool is_size_significant(const TimeChange& size, double allowed, std::size_t sizes) {
  if (size.change <= allowed) return false;
  // With one run a side, nothing tells a spike from a regression.
  if (!size.test) return size.change > large_regression_limit(allowed);
  const stats::Difference& difference = size.test->usual;
  return size.low > 0 || difference.value > difference.reach(0.02 / static_cast<double>(sizes)) ||
         difference.value - difference.reach(0.1) > std::log1p(allowed);
}

/// With few processes one spike moves the mean, but not the median.
double change_without_spikes(const TimeChange& size) {
  return std::min(size.change, (size.b_us / size.a_us) - 1);
}

double median_change(std::span<const TimeChange> sizes) {
  std::vector<double> changes;
  for (const TimeChange& size : sizes) changes.push_back(size.change);
  return stats::median(std::move(changes));
}

/// The size with the highest lower bound decides whether the slowdown is shown or may be noise.
GateBlocker blocker_of_consecutive_sizes(std::span<const TimeChange> sizes) {
  const auto lower_bound_of = [](const TimeChange& size) { return size.low.value_or(size.change - 1e9); };
  GateBlocker blocker = blocker_over_limit(*std::ranges::max_element(sizes, {}, lower_bound_of));
  blocker.change = {.from_bytes = sizes.front().from_bytes,
                    .to_bytes = sizes.back().to_bytes,
                    .change = median_change(sizes)};
  return blocker;
}

/// Adds a blocker wherever at least `min_length` consecutive sizes are over the limit.
void add_consecutive_size_blockers(std::span<const TimeChange> sizes, std::ptrdiff_t min_length, double limit,
                                   std::vector<GateBlocker>& blockers) {
  const auto is_over = [&](const TimeChange& size) { return change_without_spikes(size) > limit; };
  for (auto first = sizes.begin(); first != sizes.end();) {
    first = std::find_if(first, sizes.end(), is_over);
    const auto end = std::find_if_not(first, sizes.end(), is_over);
    if (end - first >= min_length) blockers.push_back(blocker_of_consecutive_sizes({first, end}));
    first = end;
  }
}

/// A range is over the limit as soon as most of its sizes are. This leaves out the sizes at its ends that lie
/// nearer to no change than to the range's.
void narrow_to_slower_sizes(TimeChange& range, std::span<const TimeChange> all) {
  auto first = std::ranges::lower_bound(all, range.from_bytes, {}, &TimeChange::from_bytes);
  auto end = std::ranges::upper_bound(all, range.to_bytes, {}, &TimeChange::from_bytes);
  const auto count = end - first;
  const double half = std::log1p(range.change) / 2;
  // The best place to cut is where the sum of what lies outside it is least.
  const auto unchanged = [&](const auto& from, const auto& to) {
    std::ptrdiff_t best = 0;
    double sum = 0;
    double least = 0;
    for (auto size = from; size + 1 != to; ++size) {
      sum += std::log1p(size->change) - half;
      if (sum < least) best = size + 1 - from;
      least = std::min(least, sum);
    }
    return best;
  };
  first += unchanged(first, end);
  end -= unchanged(std::make_reverse_iterator(end), std::make_reverse_iterator(first));
  if (end - first == count) return;
  range = {.from_bytes = first->from_bytes,
           .to_bytes = (end - 1)->to_bytes,
           .change = std::max(range.change, median_change({first, end}))};
}

}  // namespace

std::optional<double> upper_bound_of(const TimeChange& change) {
  if (!change.test) return std::nullopt;
  return std::expm1(std::min(change.test->usual.value + change.test->usual.reach(0.05), 20.0));
}

std::optional<GateBlocker> blocker_of_range(const TimeChange& change, double allowed, bool is_whole) {
  if (change.change > allowed) return blocker_over_limit(change);
  if (!change.test) return std::nullopt;
  const WelchTest& test = *change.test;
  TimeChange reported = change;
  // One spike is common in a part of a sweep. But more healthy processes must not hide several slow ones.
  if (test.spikes_in_b >= (is_whole ? 1 : 2) && std::expm1(test.with_spikes.value) > allowed) {
    reported.change = std::expm1(test.with_spikes.value);
    const bool is_shown = test.with_spikes.interval(test.alpha).low > 0;
    return GateBlocker{is_shown ? GateBlocker::Kind::shown_slower : GateBlocker::Kind::slow_processes,
                       reported,
                       runs_to_resolve(test.with_spikes.value, test.alpha / 2, test.with_spikes, test)};
  }
  reported.change = upper_bound_of(change).value();
  if (reported.change <= large_regression_limit(allowed)) return std::nullopt;
  // This many runs would keep the estimate for two equal sides under the limit.
  return GateBlocker{GateBlocker::Kind::too_noisy, reported,
                     runs_to_resolve(std::log1p(std::max(allowed, kMinChange)), 0.2, test.usual, test)};
}

std::vector<GateBlocker> blockers_of_sweep(const SweepChanges& changes, double allowed, std::size_t series) {
  std::vector<GateBlocker> blockers;
  const auto ranges = changes.ranges.empty() ? std::span(changes.sizes) : std::span(changes.ranges);
  for (const TimeChange& range : ranges) {
    auto blocker = blocker_of_range(range, allowed, &range == &changes.overall());
    if (!blocker) continue;
    if (range.change > allowed) narrow_to_slower_sizes(blocker->change, changes.sizes);
    blockers.push_back(*blocker);
  }
  if (changes.ranges.empty()) return blockers;
  for (const TimeChange& size : changes.sizes) {
    if (is_size_significant(size, allowed, series * changes.sizes.size()))
      blockers.push_back(blocker_over_limit(size));
  }
  const std::size_t first_consecutive = blockers.size();
  add_consecutive_size_blockers(changes.sizes, 3, allowed, blockers);
  add_consecutive_size_blockers(changes.sizes, 2,
                                std::max(allowed, std::min(large_regression_limit(allowed), 1.0)), blockers);
  for (GateBlocker& blocker : std::span(blockers).subspan(first_consecutive))
    narrow_to_slower_sizes(blocker.change, changes.sizes);
  return blockers;
}

}  // namespace commroof::comparison
