#include "timeline/windows/shared_windows.hpp"

#include <map>
#include <set>

namespace commroof::timeline {
namespace {

/// A window misses the kernels that were queued before it, and those that a killed process still held.
std::vector<Interval> times_with_kernels(const Timeline& timeline) {
  std::vector<Interval> times;
  for (const Interval recorded : timeline.recorded) {
    const std::span activities = beginning_in(timeline.activities, recorded);
    if (activities.empty()) continue;
    const Nanos end =
        std::ranges::max(activities, {}, [](const Activity& one) { return one.time.end; }).time.end;
    times.push_back({activities.front().time.start, std::min(recorded.end, end)});
  }
  return times;
}

SharedWindow with_its_ranks(Interval time, const std::vector<std::vector<Interval>>& times) {
  SharedWindow window{time};
  for (std::size_t rank = 0; rank < times.size(); ++rank) {
    const auto covers = [&](Interval own) { return own.start <= time.start && own.end >= time.end; };
    if (std::ranges::any_of(times[rank], covers)) window.ranks.push_back(rank);
  }
  return window;
}

}  // namespace

std::vector<std::vector<SharedWindow>> find_shared_windows(const Timelines& timelines) {
  std::vector<std::vector<Interval>> times;
  std::map<Nanos, int> changes;
  for (const Timeline& timeline : timelines) {
    for (const Interval time : times.emplace_back(times_with_kernels(timeline))) {
      ++changes[time.start];
      --changes[time.end];
    }
  }
  int most = 0;
  for (int count = 0; const auto& [time, change] : changes) most = std::max(most, count += change);
  // One rank may have stopped early, as for its own profiler, or one host, or many.
  const std::set<int, std::greater<>> levels{most, most - 1, most - 8, (most + 1) / 2};
  std::vector<std::vector<SharedWindow>> all;
  for (const int level : levels) {
    if (level < std::max((most + 1) / 2, std::min(most, 2)) || level < 1) continue;
    std::vector<SharedWindow>& windows = all.emplace_back();
    Nanos start = 0;
    for (int count = 0; const auto& [time, change] : changes) {
      if (count < level) start = time;
      if (count >= level && count + change < level) windows.push_back(with_its_ranks({start, time}, times));
      count += change;
    }
    std::erase_if(windows, [](const SharedWindow& window) { return window.ranks.empty(); });
    if (!windows.empty()) windows.front().is_first = true;
  }
  return all;
}

Timelines cut_out(const Timelines& timelines, const SharedWindow& window) {
  Timelines parts;
  for (std::size_t rank = 0; rank < timelines.size(); ++rank) {
    const Timeline& whole = timelines[rank];
    Timeline& part = parts.emplace_back(Timeline{.profiler = whole.profiler,
                                                 .identity = whole.identity,
                                                 .world_size = whole.world_size,
                                                 .groups = whole.groups});
    if (!std::ranges::binary_search(window.ranks, rank)) continue;
    // CUPTI makes up the end of a kernel that still runs when its window closes.
    const auto has_ended = [&](const auto& event) { return event.time.end <= window.time.end; };
    std::ranges::copy_if(beginning_in(whole.activities, window.time), std::back_inserter(part.activities),
                         has_ended);
    std::ranges::copy_if(beginning_in(whole.calls, window.time), std::back_inserter(part.calls), has_ended);
  }
  return parts;
}

}  // namespace commroof::timeline
