#pragma once

#include "bench/backend.hpp"
#include "bench/watchdog.hpp"
#include "bootstrap/group.hpp"

namespace commroof::bench {

/// In the order of nccl-tests' -z.
enum class Blocking : std::uint8_t { none, wait_and_barrier, wait, wait_and_untimed_barrier };

/// Iterations of one workload, queued back to back unless they block.
struct Loop {
  int iterations = 1;
  int grouped = 1;  ///< Operations in an iteration.
  Blocking blocking = Blocking::none;
  int lead_in = 0;     ///< Further iterations, before the first mark.
  int mark_every = 0;  ///< Iterations between marks; 0 for none.
};

/// Runs loops on one thread's ranks, in step with all other threads of the job, and keeps the watchdog told.
/// Every thread makes the same calls.
class Driver {
 public:
  /// `threads` is the whole job, also if that is split into several communicators.
  Driver(Backend& backend, const Seat& seat, bootstrap::Group& threads, Watchdog::Post& post);

  [[nodiscard]] Backend& backend() const { return backend_; }
  [[nodiscard]] const Seat& seat() const { return seat_; }
  [[nodiscard]] bootstrap::Group& threads() const { return threads_; }
  [[nodiscard]] Watchdog::Post& post() const { return post_; }

  void allocate(const Arena& arena);
  /// The first operation of a loop.
  [[nodiscard]] Operation operation(const Workload& workload, int member) const;

  /// Calls `body` after a barrier, with a function that queues the loop once and gives the time
  /// that it spent in untimed barriers.
  void with_loop(const Workload& workload, const Loop& loop,
                 const std::function<void(const std::function<Seconds()>& launch)>& body);
  /// Queues a barrier on the GPUs, so that what follows starts at the same moment on all ranks.
  void line_up();
  void wait();

  template <class T>
  std::vector<std::vector<T>> gather(const std::vector<T>& mine) {
    post_.enter(Phase::meeting);
    auto all = bootstrap::all_gather_lists(threads_, std::span(mine));
    post_.enter(Phase::blocked);
    return all;
  }
  template <class T>
  std::vector<T> gather_one(const T& mine) {
    std::vector<T> all;
    for (const std::vector<T>& list : gather(std::vector{mine})) all.push_back(list.at(0));
    return all;
  }
  void barrier();
  /// One that all ranks leave within microseconds, so that a host's clock can start. It may overwrite data.
  void sharp_barrier();

 private:
  Seconds enqueue_loop(const Workload& workload, const Loop& loop);
  void agree_on_slowest_pace(const Workload& workload);
  /// A guess at one operation's time, which errs on the slow side.
  [[nodiscard]] Seconds pace_of(const Workload& workload) const;
  void count_queued(std::uint64_t operations);
  void signal_progress_after(Seconds queued_work);

  Backend& backend_;
  Seat seat_;
  bootstrap::Group& threads_;
  Watchdog::Post& post_;
  Arena arena_;
  std::optional<Seconds> pace_;  ///< Of the operations that were last waited for.
  Seconds slowest_pace_{};       ///< Of all groups, if the job is split.
  std::uint64_t queued_ = 0;     ///< Operations since the last wait.
  Stopwatch since_first_queued_;
  Seconds since_signal_{};  ///< The work that was queued since the last sign of progress.
  Seconds loop_work_{};     ///< What the slowest group may need for all that this loop has launched.
};

}  // namespace commroof::bench
