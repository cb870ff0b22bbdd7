#pragma once

#include <algorithm>

#include "timeline/timeline.hpp"

namespace commroof::timeline {

/// A time during which some ranks all recorded kernels.
struct SharedWindow {
  Interval time{};
  std::vector<std::size_t> ranks{};
  bool is_first = false;  ///< It may hold the start-up.
};

/// Each entry has the windows of at least so many ranks, and the entry with the most ranks comes first.
std::vector<std::vector<SharedWindow>> find_shared_windows(const Timelines& timelines);

/// What ran within the window. The other ranks get no events, and none gets the names of its kernels.
Timelines cut_out(const Timelines& timelines, const SharedWindow& window);

/// The activities or calls that begin during this time. They must be in the order of their starts.
template <class Event>
std::span<const Event> beginning_in(const std::vector<Event>& events, Interval time) {
  const auto start = [](const Event& event) { return event.time.start; };
  const auto first = std::ranges::lower_bound(events, time.start, {}, start);
  return {first, std::ranges::lower_bound(first, events.end(), time.end, {}, start)};
}

}  // namespace commroof::timeline
