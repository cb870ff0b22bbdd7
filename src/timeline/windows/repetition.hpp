#pragma once

// A job that the recorder watches marks no steps, so they are found from how its kernels repeat.

#include "timeline/timeline.hpp"

namespace commroof::timeline {

struct Repetition {
  std::size_t kernels_per_step = 0;  ///< Those of communication. It is 0 if nothing repeats.
  std::vector<Interval> steps{};     ///< Each begins where the one before it ends.
};

/// A step is the longest cycle that takes a real part of the work. What comes before the first regular cycle,
/// or after the last, is in no step.
Repetition find_repetition(const Timeline& timeline);

}  // namespace commroof::timeline
