#pragma once

// Pairs the calls of two ranks without their clocks. The kernels of one collective end together, so in the
// right pairing the time from one end to the next is the same on both ranks.

#include "timeline/timeline.hpp"

namespace commroof::timeline {

/// Calls of one rank that others make in the same order.
struct Lane {
  std::size_t rank = 0;  ///< An index into the job's timelines.
  const Timeline* timeline = nullptr;
  std::vector<std::size_t> calls{};
  std::vector<std::optional<std::int64_t>> sequences{};  ///< One for each call.

  [[nodiscard]] std::ptrdiff_t size() const { return std::ssize(calls); }
  [[nodiscard]] const Call& at(std::ptrdiff_t place) const {
    return timeline->calls[calls[static_cast<std::size_t>(place)]];
  }
};

/// Call i of one lane is call i + shift of the other.
struct Pairing {
  std::ptrdiff_t shift = 0;
  /// How much the ends disagree, from 0 to 1. At 1 they differ by as much as the calls last.
  double scatter = 1;
  std::ptrdiff_t pairs = 0;
};

/// Fewer pairs than this can agree by chance.
inline constexpr std::ptrdiff_t kMinPairs = 3;

/// Ranks may begin to record at different calls. Only a thorough search tries more than the likely shifts.
Pairing best_pairing(const Lane& a, const Lane& b, bool is_thorough);
/// The shift at which both begin the same step, or else 0.
std::ptrdiff_t shift_by_steps(const Lane& a, const Lane& b);
/// Whether these two calls can have run at the same time, going by the ends of the pairs around them.
bool can_coincide(const Lane& a, const Lane& b, std::ptrdiff_t place, std::ptrdiff_t shift);

/// Whether no rank can finish before the last one has begun, and all then take about equally long.
bool synchronises(const Call& call);

}  // namespace commroof::timeline
