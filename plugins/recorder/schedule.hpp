#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace commroof::recorder {

/// Nanoseconds, and as a point in time, since 1970.
using Nanos = std::int64_t;
inline constexpr Nanos kMillisecond = 1'000'000;

inline Nanos wall_clock() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

/// Says when to record. Windows begin at multiples of their period on the wall clock, so all ranks agree
/// without talking to each other. The period starts short, so that a short job is seen, and doubles as the
/// job does work. Ranks that double at different times still share the windows of the longer period.
class Schedule {
 public:
  struct Limits {
    Nanos delay;
    Nanos window;
    Nanos every;
    std::int64_t kernels;
  };

  Schedule(Limits limits, Nanos now) : limits_(limits), next_start_(now + limits.delay) {
    constexpr Nanos kMaxFirstPeriod = 8000 * kMillisecond;
    while (period() > kMaxFirstPeriod) ++halvings_;
    // Every period must divide the longer ones exactly.
    limits_.every = period() << halvings_;
  }

  /// `kernels` were recorded since the last call.
  bool should_record(Nanos now, std::int64_t kernels) {
    constexpr std::int64_t kKernelsPerDoubling = 50'000;
    constexpr Nanos kBusyTimePerDoubling = 20'000 * kMillisecond;
    kernels_left_ -= kernels;
    kernels_at_period_ += kernels;
    if (kernels > 0 && is_open_) busy_at_period_ += now - last_call_;
    last_call_ = now;
    if (now >= next_start_) {
      if (halvings_ > 0 &&
          (kernels_at_period_ >= kKernelsPerDoubling || busy_at_period_ >= kBusyTimePerDoubling)) {
        --halvings_;
        kernels_at_period_ = busy_at_period_ = 0;
      }
      end_ = now + limits_.window;
      kernels_left_ = limits_.kernels;
    }
    // This also follows a clock that was set back.
    if (now >= next_start_ || (end_ > 0 && next_start_ > now + period())) next_start_ = start_after(now);
    end_ = std::min(end_, now + limits_.window);
    return is_open_ = now < end_ && kernels_left_ > 0;
  }

  [[nodiscard]] Nanos next_change() const { return is_open_ ? std::min(end_, next_start_) : next_start_; }

 private:
  [[nodiscard]] Nanos period() const { return limits_.every >> halvings_; }
  [[nodiscard]] Nanos start_after(Nanos time) const { return ((time / period()) + 1) * period(); }

  Limits limits_;
  int halvings_ = 0;
  Nanos next_start_;
  Nanos end_ = 0;
  Nanos last_call_ = 0;
  Nanos busy_at_period_ = 0;
  std::int64_t kernels_at_period_ = 0;
  std::int64_t kernels_left_ = 0;
  bool is_open_ = false;
};

}  // namespace commroof::recorder
