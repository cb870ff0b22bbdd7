#include "comparison/gate_rules.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "stats/quantiles.hpp"

namespace commroof::comparison {
namespace {

/// The fewest runs a side, and more than there are, with which an estimate's error is small beside
/// `distance`: four times in five, it then lies far enough from one end to rule that out with the error
/// `tail`.
int runs_to_resolve(double distance, double tail, const stats::Difference& difference,
                    const ChangeBasis& basis) {
  constexpr double kFourInFive = 0.84;
  constexpr double kMaxRuns = 1e6;
  const double variance =
      std::pow(difference.standard_error, 2) / ((1.0 / basis.a_processes) + (1.0 / basis.b_processes));
  const auto needed = [&](double runs) {
    return 2 * variance * std::pow((stats::t_quantile((2 * runs) - 2, tail) + kFourInFive) / distance, 2);
  };
  double runs = std::clamp(std::floor(needed(kMaxRuns)), std::min(basis.a_processes, basis.b_processes) + 1.0,
                           kMaxRuns);
  while (runs < kMaxRuns && runs < needed(runs)) runs += 1;
  return static_cast<int>(runs);
}

/// To show that a change of this size is real.
int runs_to_confirm(const TimeChange& change) {
  // With one process a side, the drift is taken to be that of small sizes in the reference study.
  constexpr double kUsualDrift = 0.08;
  const ChangeBasis basis =
      change.basis.value_or(ChangeBasis{.usual = {.standard_error = kUsualDrift * std::numbers::sqrt2},
                                        .a_processes = 1,
                                        .b_processes = 1,
                                        .alpha = 0.01});
  return runs_to_resolve(std::log1p(std::max(change.change, kLeastChange)), basis.alpha / 2, basis.usual,
                         basis);
}

Objection over_the_limit(const TimeChange& change) {
  if (change.low > 0) return {Objection::Kind::shown_slower, change};
  return {Objection::Kind::over_limit, change, runs_to_confirm(change)};
}

/// Among many sizes, noise or a spike takes some over the limit. So one counts only if it stands out among
/// that many, or if it is likely to be over the limit whatever its noise.
bool size_counts(const TimeChange& size, double allowed, std::size_t sizes) {
  if (size.change <= allowed) return false;
  // With one run a side, nothing tells a spike from a regression.
  if (!size.basis) return size.change > large_regression(allowed);
  const stats::Difference& difference = size.basis->usual;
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

/// It is as sure as the surest of its sizes.
Objection object_to_stretch(std::span<const TimeChange> sizes) {
  const auto sureness = [](const TimeChange& size) { return size.low.value_or(size.change - 1e9); };
  Objection objection = over_the_limit(*std::ranges::max_element(sizes, {}, sureness));
  objection.change = {.from_bytes = sizes.front().from_bytes,
                      .to_bytes = sizes.back().to_bytes,
                      .change = median_change(sizes)};
  return objection;
}

/// Every longest stretch of at least that many sizes in a row that are all over the limit.
void object_to_stretches(std::span<const TimeChange> sizes, std::ptrdiff_t fewest, double limit,
                         std::vector<Objection>& objections) {
  const auto is_over = [&](const TimeChange& size) { return change_without_spikes(size) > limit; };
  for (auto first = sizes.begin(); first != sizes.end();) {
    first = std::find_if(first, sizes.end(), is_over);
    const auto end = std::find_if_not(first, sizes.end(), is_over);
    if (end - first >= fewest) objections.push_back(object_to_stretch({first, end}));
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

double large_regression(double allowed) { return 3 * std::max(allowed, kLeastChange); }

std::optional<double> upper_bound_of(const TimeChange& change) {
  if (!change.basis) return std::nullopt;
  return std::expm1(std::min(change.basis->usual.value + change.basis->usual.reach(0.05), 20.0));
}

std::optional<Objection> object_to_range(const TimeChange& change, double allowed, bool is_whole) {
  if (change.change > allowed) return over_the_limit(change);
  if (!change.basis) return std::nullopt;
  const ChangeBasis& basis = *change.basis;
  TimeChange with_figure = change;
  // In a part of a process, one spike is common. It must not take more processes to hide several.
  if (basis.spikes_in_b >= (is_whole ? 1 : 2) && std::expm1(basis.with_spikes.value) > allowed) {
    with_figure.change = std::expm1(basis.with_spikes.value);
    const bool is_shown = basis.with_spikes.interval(basis.alpha).low > 0;
    return Objection{is_shown ? Objection::Kind::shown_slower : Objection::Kind::slow_processes, with_figure,
                     runs_to_resolve(basis.with_spikes.value, basis.alpha / 2, basis.with_spikes, basis)};
  }
  with_figure.change = upper_bound_of(change).value();
  if (with_figure.change <= large_regression(allowed)) return std::nullopt;
  // Enough for equal sides to stay under the limit.
  return Objection{Objection::Kind::too_noisy, with_figure,
                   runs_to_resolve(std::log1p(std::max(allowed, kLeastChange)), 0.2, basis.usual, basis)};
}

std::vector<Objection> object_to_sweep(const SweepChanges& changes, double allowed, std::size_t series) {
  std::vector<Objection> objections;
  const auto ranges = changes.ranges.empty() ? std::span(changes.sizes) : std::span(changes.ranges);
  for (const TimeChange& range : ranges) {
    auto objection = object_to_range(range, allowed, &range == &changes.overall());
    if (!objection) continue;
    if (range.change > allowed) narrow_to_slower_sizes(objection->change, changes.sizes);
    objections.push_back(*objection);
  }
  if (changes.ranges.empty()) return objections;
  for (const TimeChange& size : changes.sizes) {
    if (size_counts(size, allowed, series * changes.sizes.size())) objections.push_back(over_the_limit(size));
  }
  const std::size_t first_stretch = objections.size();
  object_to_stretches(changes.sizes, 3, allowed, objections);
  object_to_stretches(changes.sizes, 2, std::max(allowed, std::min(large_regression(allowed), 1.0)),
                      objections);
  for (Objection& stretch : std::span(objections).subspan(first_stretch))
    narrow_to_slower_sizes(stretch.change, changes.sizes);
  return objections;
}

}  // namespace commroof::comparison
