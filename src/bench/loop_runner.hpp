#pragma once

#include "bench/backend.hpp"
#include "bench/watchdog.hpp"
#include "bootstrap/rank_group.hpp"

namespace commroof::bench {

/// The values are those of nccl-tests' -z.
enum class Blocking : std::uint8_t { none, wait_and_barrier, wait, wait_and_untimed_barrier };

/// Iterations of one workload, queued back to back unless they block.
struct Loop {
  int iterations = 1;
  int grouped = 1;  ///< Operations in an iteration.
  Blocking blocking = Blocking::none;
  int lead_in = 0;      ///< Untimed iterations before the first event.
  int event_every = 0;  ///< Iterations between events, or 0 for no events.
};

/// Runs loops of operations on one thread's ranks, in step with all other threads of the job, and reports
/// progress to the watchdog. Every thread makes the same calls.
class LoopRunner {
 public:
  /// `threads` are those of the whole job, even if that is split into several communicators.
  LoopRunner(Backend& backend, const LocalRanks& local_ranks, bootstrap::RankGroup& threads,
             Watchdog::Slot& slot);

  [[nodiscard]] Backend& backend() const { return backend_; }
  [[nodiscard]] const LocalRanks& local_ranks() const { return local_ranks_; }
  [[nodiscard]] bootstrap::RankGroup& threads() const { return threads_; }
  [[nodiscard]] Watchdog::Slot& slot() const { return slot_; }

  void allocate(const Arena& arena);
  /// Returns the first operation of a loop.
  [[nodiscard]] Operation operation(const Workload& workload, int local_id) const;

  /// Calls `body` after a barrier. `launch` enqueues the loop once, and returns its time in untimed barriers.
  void with_loop(const Workload& workload, const Loop& loop,
                 const std::function<void(const std::function<Seconds()>& launch)>& body);
  /// Queues a barrier on the GPUs, so that what follows starts at the same moment on all ranks.
  void device_barrier();
  void wait();

  template <class T>
  std::vector<std::vector<T>> gather(const std::vector<T>& mine) {
    slot_.enter(Phase::at_barrier);
    auto all = bootstrap::all_gather_lists(threads_, std::span(mine));
    slot_.enter(Phase::blocked);
    return all;
  }
  template <class T>
  std::vector<T> gather_one(const T& mine) {
    std::vector<T> all;
    for (const std::vector<T>& list : gather(std::vector{mine})) all.push_back(list.at(0));
    return all;
  }
  void barrier();
  /// All ranks leave this barrier within microseconds of each other. It may overwrite the buffers.
  void low_skew_barrier();

 private:
  Seconds enqueue_loop(const Workload& workload, const Loop& loop);
  void agree_on_max_op_time(const Workload& workload);
  /// Estimates one operation's time, and errs on the slow side.
  [[nodiscard]] Seconds estimate_op_time(const Workload& workload) const;
  void count_queued(std::uint64_t operations);
  void signal_progress_after(Seconds queued_work);

  Backend& backend_;
  LocalRanks local_ranks_;
  bootstrap::RankGroup& threads_;
  Watchdog::Slot& slot_;
  Arena arena_;
  std::optional<Seconds> op_time_;  ///< The mean of the operations that were last waited for.
  Seconds max_op_time_{};           ///< The estimate of the slowest group, if the job is split.
  std::uint64_t queued_ = 0;        ///< Operations since the last wait.
  Stopwatch since_first_queued_;
  Seconds since_signal_{};  ///< The work enqueued since the last progress signal.
  Seconds loop_work_{};     ///< What the slowest group may need for all that this loop has launched.
};

}  // namespace commroof::bench
