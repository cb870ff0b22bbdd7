#pragma once

#include <atomic>
#include <condition_variable>
#include <ctime>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "protocol/record.hpp"
#include "util/clock.hpp"

namespace commroof::bench {

/// Notices threads that make no progress, and tells what they were doing.
class Watchdog {
 public:
  /// Any thread may call these.
  struct Listener {
    std::function<void(const Stall& status)> on_activity = [](const Stall&) {};
    std::function<void()> on_tick = [] {};  ///< It is called ten times a second.
    /// It is called once for each stall, with all threads of the process, the likeliest cause first.
    std::function<void(const std::vector<Stall>&)> on_stall = [](const std::vector<Stall>&) {};
  };

  /// One thread reports its activity and its progress here.
  class Slot {
   public:
    explicit Slot(Watchdog& watchdog);

    void set_ranks(int first_rank, int ranks);
    /// Like `enter`, this counts as progress.
    void begin(std::string activity, Phase phase = Phase::blocked);
    /// This is cheap enough for a timed loop.
    void enter(Phase phase) {
      phase_.store(phase, std::memory_order_relaxed);
      steps_.store(steps_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    }
    /// Extends the timeout at barriers by this much, since other ranks may still be working.
    void expect_others_to_take(Seconds time) {
      others_take_s_.store(time.count(), std::memory_order_relaxed);
    }
    [[nodiscard]] Stall status() const;

   private:
    friend class Watchdog;

    Watchdog& watchdog_;
    Stall status_;
    std::atomic<Phase> phase_ = Phase::blocked;
    std::atomic<std::uint64_t> steps_ = 0;
    std::atomic<double> others_take_s_ = 0;
    pid_t thread_id_;
    int runnable_ticks_ = 0;  ///< It has been runnable for this many ticks in a row.
    clockid_t cpu_clock_{};
    Seconds cpu_at_last_step_{};
  };

  /// With `causes_first`, a process that only waits for others lets their timeouts expire first, so that the
  /// first report comes from the likeliest cause.
  Watchdog(Seconds timeout, bool causes_first, Listener listener);

  /// The slot belongs to the calling thread.
  Slot& add_slot();

 private:
  void watch(const std::stop_token& stop);
  [[nodiscard]] std::vector<Stall> statuses(Seconds stalled_for) const;

  /// How much longer than the timeout a stall in this phase goes unreported.
  [[nodiscard]] Seconds delay_of(Phase phase) const;

  Seconds timeout_;
  bool causes_first_;
  Listener listener_;
  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Slot> slots_;
  std::jthread thread_;  // It comes last, so that it stops before the other members are destroyed.
};

/// Returns text such as "rank 1 on node7, while measuring all_reduce of 16 MiB".
std::string describe_status(const Stall& status);

}  // namespace commroof::bench
