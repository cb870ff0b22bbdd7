#pragma once

// Splits each call into the wait for the last rank and the transfer that follows.

#include "timeline/matching.hpp"

namespace commroof::timeline {

/// What became known about one call by finding it on the other ranks.
struct CallWait {
  bool is_matched = false;
  Nanos wait = 0;
  std::size_t late_rank = 0;  ///< It is the rank itself if that did not wait.
  std::size_t channel = 0;
};

/// Timelines that share a call can be put on one clock.
struct Clock {
  std::size_t reference = 0;  ///< The timeline whose clock that is.
  Nanos ahead = 0;            ///< Of the reference.
};

/// Each member has an entry for each timeline.
struct Waits {
  std::vector<Clock> clocks;
  std::vector<std::vector<CallWait>> calls;
};

std::vector<Clock> align_clocks(const Timelines& timelines, const std::vector<Channel>& channels);
Waits find_waits(const Timelines& timelines, const std::vector<Channel>& channels);

}  // namespace commroof::timeline
