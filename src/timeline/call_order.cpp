#include "timeline/call_order.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace commroof::timeline {
namespace {

/// The ends of the smallest collectives differ by a few microseconds, which must not look like much.
constexpr Nanos kEndSlack = 20 * kMicrosecond;

Nanos gap_of_ends(const Lane& a, const Lane& b, std::ptrdiff_t place, std::ptrdiff_t shift) {
  return b.at(place + shift).time.end - a.at(place).time.end;
}

/// Differences of neighbouring gaps are free of the offset between the clocks, and of their drift.
Pairing pairing_at(const Lane& a, const Lane& b, std::ptrdiff_t shift) {
  constexpr std::ptrdiff_t kMaxSample = 128;
  const std::ptrdiff_t first = std::max<std::ptrdiff_t>(0, -shift);
  const std::ptrdiff_t pairs = std::min(a.size(), b.size() - shift) - first;
  if (pairs < 1 || pairs * 2 < std::min(a.size(), b.size())) return {};
  const std::ptrdiff_t sample = std::min(pairs, kMaxSample);
  const std::ptrdiff_t from = first + ((pairs - sample) / 2);
  // The ends of an uneven all-to-all differ widely, so they count only where there is little else.
  const bool has_tight_ends =
      std::ranges::count_if(std::views::iota(from, from + sample),
                            [&](std::ptrdiff_t place) { return synchronises(a.at(place)); }) >= kMinPairs;
  double sum = 0;
  double counted = 0;
  std::optional<std::ptrdiff_t> previous;
  const auto length = [&](std::ptrdiff_t place) {
    return std::min(a.at(place).time.length(), b.at(place + shift).time.length());
  };
  for (std::ptrdiff_t place = from; place < from + sample; ++place) {
    const Call& ours = a.at(place);
    const Call& theirs = b.at(place + shift);
    if (ours.collective != theirs.collective ||
        (synchronises(ours) && ours.bytes && theirs.bytes && ours.bytes != theirs.bytes)) {
      ++sum;
      ++counted;
    } else if (synchronises(ours) || !has_tight_ends) {
      if (previous) {
        const double change = std::abs(in_microseconds(gap_of_ends(a, b, place, shift)) -
                                       in_microseconds(gap_of_ends(a, b, *previous, shift)));
        sum +=
            std::min(1.0, change / in_microseconds(std::max(length(place), length(*previous)) + kEndSlack));
        ++counted;
      }
      previous = place;
    }
  }
  return {shift, sum / std::max(counted, 1.0), pairs};
}

/// How much the gap between the ends changes over the whole of two lanes. Calls that are far apart show the
/// jitter of the job's steps unless they are paired rightly. The sum stops once it is above `limit`.
double jitter_at(const Lane& a, const Lane& b, std::ptrdiff_t shift, double limit) {
  constexpr std::ptrdiff_t kSamples = 127;
  constexpr double kOtherCallUs = 1000;
  const std::ptrdiff_t first = std::max<std::ptrdiff_t>(0, -shift);
  const std::ptrdiff_t pairs = std::min(a.size(), b.size() - shift) - first;
  if (pairs <= kMinPairs || pairs * 2 < std::min(a.size(), b.size())) return HUGE_VAL;
  const std::ptrdiff_t steps = std::min(pairs - 1, kSamples);
  double mean = 0;
  Nanos previous = gap_of_ends(a, b, first, shift);
  for (std::ptrdiff_t step = 1; step <= steps && mean <= limit; ++step) {
    const std::ptrdiff_t place = first + ((pairs - 1) * step / steps);
    const Nanos gap = gap_of_ends(a, b, place, shift);
    const bool differs = synchronises(a.at(place)) && a.at(place).bytes != b.at(place + shift).bytes;
    mean += ((differs ? kOtherCallUs : 0) + std::abs(in_microseconds(gap - previous))) /
            static_cast<double>(steps);
    previous = gap;
  }
  return mean;
}

/// The recorder's windows begin anywhere in a step, but on clocks that roughly agree.
std::ptrdiff_t shift_by_wall_clock(const Lane& a, const Lane& b) {
  constexpr std::ptrdiff_t kMaxShift = 2048;
  const std::ptrdiff_t middle = a.size() / 2;
  const auto distance = [&](std::ptrdiff_t place) {
    return std::abs(gap_of_ends(a, b, middle, place - middle));
  };
  const std::ptrdiff_t nearest =
      std::ranges::min(std::views::iota(std::ptrdiff_t{0}, b.size()), {}, distance);
  std::ptrdiff_t best = nearest - middle;
  double least = jitter_at(a, b, best, HUGE_VAL);
  for (std::ptrdiff_t change = 1; change <= std::min(kMaxShift, b.size()); ++change) {
    for (const std::ptrdiff_t shift : {nearest - middle + change, nearest - middle - change}) {
      // A shift that the clocks make less likely must be clearly better.
      const double limit = least * 0.75;
      if (const double other = jitter_at(a, b, shift, limit); other < limit)
        std::tie(best, least) = std::pair(shift, other);
    }
  }
  return best;
}

}  // namespace

bool synchronises(const Call& call) {
  return call.collective == Collective::all_reduce || call.collective == Collective::all_gather ||
         call.collective == Collective::reduce_scatter;
}

std::ptrdiff_t shift_by_steps(const Lane& a, const Lane& b) {
  if (a.timeline->steps.empty() || b.timeline->steps.empty()) return 0;
  const auto calls_before_steps = [](const Lane& lane) {
    const Nanos start = lane.timeline->steps.front().time.start;
    return std::ranges::lower_bound(lane.calls, start, {},
                                    [&](std::size_t call) { return lane.timeline->calls[call].time.start; }) -
           lane.calls.begin();
  };
  return calls_before_steps(b) - calls_before_steps(a);
}

Pairing best_pairing(const Lane& a, const Lane& b, bool is_thorough) {
  constexpr double kSurelyRight = 0.08;
  constexpr std::ptrdiff_t kMaxShift = 256;
  if (a.timeline->profiler == Profiler::recorder) return pairing_at(a, b, shift_by_wall_clock(a, b));
  Pairing best = pairing_at(a, b, shift_by_steps(a, b));
  const auto consider = [&](std::ptrdiff_t shift) {
    if (best.scatter <= kSurelyRight) return;
    const Pairing other = pairing_at(a, b, shift);
    // A job repeats itself, so a few pairs can agree by chance. A less likely shift must be clearly better.
    const bool is_enough = other.pairs >= kMinPairs || best.pairs == 0;
    if (other.pairs > 0 && is_enough && (best.pairs == 0 || other.scatter < best.scatter / 2)) best = other;
  };
  consider(0);
  consider(b.size() - a.size());
  for (std::ptrdiff_t distance = 1; is_thorough && distance <= kMaxShift; ++distance) {
    consider(distance);
    consider(-distance);
  }
  return best;
}

bool can_coincide(const Lane& a, const Lane& b, std::ptrdiff_t place, std::ptrdiff_t shift) {
  constexpr std::ptrdiff_t kNeighbours = 4;
  if (!synchronises(a.at(place))) return true;
  std::array<Nanos, (2 * kNeighbours) + 1> gaps{};
  std::size_t count = 0;
  const std::ptrdiff_t last = std::min({place + kNeighbours, a.size() - 1, b.size() - 1 - shift});
  for (std::ptrdiff_t near = std::max({place - kNeighbours, std::ptrdiff_t{0}, -shift}); near <= last;
       ++near) {
    if (synchronises(a.at(near))) gaps.at(count++) = gap_of_ends(a, b, near, shift);
  }
  const std::span known(gaps.data(), count);
  std::ranges::nth_element(known, known.begin() + static_cast<std::ptrdiff_t>(count / 2));
  const Nanos offset = known[count / 2];
  const Interval ours = a.at(place).time;
  const Interval theirs = b.at(place + shift).time;
  return theirs.start - offset < ours.end + kEndSlack && ours.start < theirs.end - offset + kEndSlack;
}

}  // namespace commroof::timeline
