#pragma once

#include "timeline/matching.hpp"
#include "timeline/windows/shared_windows.hpp"

namespace commroof::timeline {

/// One of the recorder's windows, with its calls found on each other and its steady steps.
struct MatchedWindow {
  MatchedWindow(const Timelines& all, SharedWindow window);

  SharedWindow shared;
  Timelines timelines;
  std::vector<Channel> channels;
  std::vector<Nanos> ahead;  ///< How far each rank's clock is ahead of that of `steps`.
  std::size_t kernels_per_step = 0;
  std::vector<Interval> steps;  ///< It is empty if nothing repeats.
  Nanos pauses = 0;             ///< The length of the steps that were left out as idle.
  Nanos compute = 0;            ///< That of one rank, in the steps if there are any.
};

}  // namespace commroof::timeline
