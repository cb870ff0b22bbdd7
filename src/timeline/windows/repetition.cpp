#include "timeline/windows/repetition.hpp"

#include <algorithm>
#include <map>

#include "stats/quantiles.hpp"
#include "timeline/coverage.hpp"

namespace commroof::timeline {
namespace {

/// A kernel, or a call of one size. A place counts the kernels of communication that
/// were launched before it.
struct Landmark {
  std::vector<std::size_t> places{};
  Nanos time = 0;

  void add(std::size_t place, Nanos more) {
    if (places.empty() || places.back() != place) places.push_back(place);
    time += more;
  }
};

struct LaunchOrder {
  std::vector<Landmark> landmarks{};
  std::vector<Nanos> compute_before{0};  ///< For each place.
};

/// Streams run in an order that varies, but the CPU launches the same each time.
LaunchOrder in_launch_order(const Timeline& timeline) {
  std::vector<const Activity*> kernels;
  for (const Activity& activity : timeline.activities) {
    if (activity.kind != Activity::Kind::copy) kernels.push_back(&activity);
  }
  std::ranges::stable_sort(kernels, {}, [](const Activity* kernel) {
    return kernel->launched == kNever ? kernel->time.start : kernel->launched;
  });
  std::map<std::tuple<std::uint32_t, std::optional<std::size_t>, std::optional<Bytes>>, Landmark> by_kind;
  LaunchOrder order;
  Nanos compute = 0;
  Nanos last_launch = kNever;
  std::size_t place = 0;
  for (const Activity* const kernel : kernels) {
    // The kernels of a graph all have the place of its launch, so no step is shorter than that.
    if (kernel->launched == kNever || kernel->launched != last_launch)
      place = order.compute_before.size() - 1;
    last_launch = kernel->launched;
    if (kernel->kind == Activity::Kind::compute) {
      by_kind[{kernel->name, {}, {}}].add(place, kernel->time.length());
      compute += kernel->time.length();
      continue;
    }
    const auto call = std::ranges::lower_bound(timeline.calls, kernel->time.start, {},
                                               [](const Call& one) { return one.time.start; });
    if (call != timeline.calls.end() && call->time.start == kernel->time.start)
      by_kind[{kernel->name, call->group, call->bytes}].add(place, kernel->time.length());
    // In a job that only communicates, each call counts a little.
    order.compute_before.push_back(++compute);
  }
  for (auto& [kind, landmark] : by_kind) order.landmarks.push_back(std::move(landmark));
  return order;
}

struct Cycle {
  std::size_t length = 0;
  std::vector<std::size_t> places{};  ///< From the start of its first regular round to the end of the last.
  Nanos compute = 0;                  ///< In its regular rounds.
  Nanos own_time = 0;
};

std::optional<Cycle> cycle_of(const Landmark& landmark, const LaunchOrder& order) {
  const std::vector<std::size_t>& places = landmark.places;
  std::map<std::size_t, std::pair<std::size_t, Nanos>> rounds_by_length;
  for (std::size_t round = 1; round < places.size(); ++round) {
    auto& [count, compute] = rounds_by_length[places[round] - places[round - 1]];
    ++count;
    compute += order.compute_before[places[round]] - order.compute_before[places[round - 1]];
  }
  std::erase_if(rounds_by_length, [](const auto& entry) { return entry.second.first < 2; });
  if (rounds_by_length.empty()) return std::nullopt;
  const auto usual =
      *std::ranges::max_element(rounds_by_length, {}, [](const auto& entry) { return entry.second.second; });
  const std::size_t length = usual.first;
  const auto first = std::ranges::adjacent_find(places, [&](auto a, auto b) { return b - a == length; });
  const auto last = std::ranges::adjacent_find(places.rbegin(), places.rend(),
                                               [&](auto b, auto a) { return b - a == length; });
  Cycle cycle{length, {first, last.base()}, usual.second.second, landmark.time};
  // A kernel that comes at several places of a step also has some distances that repeat.
  const bool is_regular = usual.second.first * 3 > (cycle.places.size() - 1) * 2 &&
                          usual.second.first * length * 3 > (cycle.places.back() - cycle.places.front()) * 2;
  return is_regular ? std::optional(std::move(cycle)) : std::nullopt;
}

std::optional<Cycle> cycle_of_steps(const LaunchOrder& order) {
  // What a job does every hundredth step, such as logging, must not make those hundred steps one.
  constexpr Nanos kMaxRarity = 500;
  std::vector<Cycle> cycles;
  Nanos most = 0;
  for (const Landmark& landmark : order.landmarks) {
    if (auto cycle = cycle_of(landmark, order))
      most = std::max(most, cycles.emplace_back(std::move(*cycle)).compute);
  }
  std::erase_if(cycles, [&](const Cycle& cycle) { return cycle.compute * 2 < most; });
  if (most * 5 < order.compute_before.back() || cycles.empty()) return std::nullopt;
  std::map<std::size_t, Nanos> time_by_length;
  for (const Cycle& cycle : cycles) time_by_length[cycle.length] += cycle.own_time;
  return std::ranges::max(cycles, {}, [&](const Cycle& cycle) {
    return std::tuple(time_by_length[cycle.length] * kMaxRarity >= most, cycle.length, cycle.compute);
  });
}

/// Puts the edges of the steps into their longest stretch without communication, so that all ranks agree on
/// the step of each call.
std::vector<Nanos> edges_of_steps(const Timeline& timeline, const Cycle& cycle) {
  constexpr Nanos kMargin = 100 * kMicrosecond;
  std::vector<Interval> gaps;
  Nanos end = timeline.activities.front().time.start;
  for (const Interval kernel : intervals_of(timeline, Activity::Kind::communication)) {
    gaps.push_back({std::min(end, kernel.start), kernel.start});
    end = std::max(end, kernel.end);
  }
  std::size_t best = 0;
  double longest = -1;
  for (std::size_t shift = 0; shift < cycle.length; ++shift) {
    std::vector<double> lengths;
    for (const std::size_t place : cycle.places) {
      if (place + shift < gaps.size()) lengths.push_back(in_microseconds(gaps[place + shift].length()));
    }
    if (lengths.size() >= 3 && stats::median(lengths) > longest)
      std::tie(best, longest) = std::pair(shift, stats::median(lengths));
  }
  std::vector<Nanos> edges;
  for (const std::size_t place : cycle.places) {
    // The first gap reaches back to before the window.
    if (place + best == 0 || place + best >= gaps.size()) continue;
    const Interval gap = gaps[place + best];
    edges.push_back(gap.start + std::min(gap.length() / 2, kMargin));
  }
  return edges;
}

}  // namespace

Repetition find_repetition(const Timeline& timeline) {
  const std::optional<Cycle> cycle = cycle_of_steps(in_launch_order(timeline));
  if (!cycle) return {};
  Repetition found{cycle->length};
  const std::vector<Nanos> edges = edges_of_steps(timeline, *cycle);
  for (std::size_t edge = 1; edge < edges.size(); ++edge)
    found.steps.push_back({edges[edge - 1], edges[edge]});
  return found.steps.empty() ? Repetition{} : found;
}

}  // namespace commroof::timeline
