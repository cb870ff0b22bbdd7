#include "bench/loop_runner.hpp"

#include <algorithm>
#include <utility>

namespace commroof::bench {

LoopRunner::LoopRunner(Backend& backend, const LocalRanks& local_ranks, bootstrap::RankGroup& threads,
                       Watchdog::Slot& slot)
    : backend_(backend), local_ranks_(local_ranks), threads_(threads), slot_(slot) {
  backend_.set_progress_listener([&slot] { slot.enter(Phase::polling); });
}

void LoopRunner::allocate(const Arena& arena) {
  constexpr Bytes kWidestElement = 8;
  arena_ = {std::max(arena.capacity, kWidestElement), arena.skipped_elements};
  backend_.allocate(arena_.capacity + (arena_.skipped_elements * kWidestElement));
  barrier();
}

Operation LoopRunner::operation(const Workload& workload, int local_id) const {
  return make_operation(workload, local_ranks_, arena_, local_id, 0);
}

void LoopRunner::with_loop(const Workload& workload, const Loop& loop,
                           const std::function<void(const std::function<Seconds()>& launch)>& body) {
  const bool graph = workload.launch == Launch::graph;
  agree_on_max_op_time(workload);
  // The barriers keep every rank idle while any rank builds or destroys a graph.
  barrier();
  if (graph) {
    backend_.capture([&] { enqueue_loop(workload, loop); });
    barrier();
  }
  const auto operations =
      static_cast<std::uint64_t>(loop.lead_in + loop.iterations) * static_cast<std::uint64_t>(loop.grouped);
  body([&] {
    count_queued(operations);
    if (!graph) return enqueue_loop(workload, loop);
    slot_.enter(Phase::blocked);
    backend_.replay();
    signal_progress_after(estimate_op_time(workload) * static_cast<double>(operations));
    return Seconds::zero();
  });
  if (graph) {
    barrier();
    backend_.drop_graph();
  }
}

/// A fast group waits at a barrier for a slow one, whose progress it cannot see.
void LoopRunner::agree_on_max_op_time(const Workload& workload) {
  if (local_ranks_.comm_size != threads_.size() * local_ranks_.count)
    max_op_time_ = std::ranges::max(gather_one(estimate_op_time(workload)));
  loop_work_ = {};
}

Seconds LoopRunner::estimate_op_time(const Workload& workload) const {
  // No link is slower than this. The cap matters after a first operation, which also connects the ranks.
  constexpr double kMinBytesPerSecond = 1e7;
  constexpr Seconds kMaxLatency{0.01};
  const Seconds slowest = kMaxLatency + Seconds(static_cast<double>(workload.bytes) / kMinBytesPerSecond);
  return std::min(op_time_.value_or(slowest), slowest);
}

void LoopRunner::count_queued(std::uint64_t operations) {
  // The estimate may come from a message of half the size.
  constexpr double kMargin = 3;
  if (queued_ == 0) since_first_queued_.restart();
  queued_ += operations;
  loop_work_ += kMargin * max_op_time_ * static_cast<double>(operations);
  slot_.expect_others_to_take(loop_work_);
}

/// A long queue would look like a hang. The signals are so rare that they do not affect the times.
void LoopRunner::signal_progress_after(Seconds queued_work) {
  constexpr Seconds kSignalInterval{0.25};
  since_signal_ += queued_work;
  if (since_signal_ < kSignalInterval) return;
  backend_.signal_progress();
  since_signal_ = {};
}

Seconds LoopRunner::enqueue_loop(const Workload& workload, const Loop& loop) {
  const bool pauses = loop.blocking == Blocking::wait_and_untimed_barrier;
  Seconds untimed{};
  std::vector<Operation> batch;
  std::uint64_t number = 0;
  for (int iteration = -loop.lead_in; iteration < loop.iterations; ++iteration) {
    const bool is_timed = loop.event_every > 0 && iteration >= 0;
    if (is_timed && (iteration == 0 || pauses)) backend_.record_event();
    batch.clear();
    for (int i = 0; i < loop.grouped; ++i, ++number) {
      for (int local_id = 0; local_id < local_ranks_.count; ++local_id)
        batch.push_back(make_operation(workload, local_ranks_, arena_, local_id, number));
    }
    slot_.enter(Phase::blocked);
    backend_.enqueue(workload.call, batch);
    if (loop.blocking != Blocking::none) wait();
    if (loop.blocking == Blocking::none) signal_progress_after(estimate_op_time(workload) * loop.grouped);
    if (loop.blocking == Blocking::wait_and_barrier) low_skew_barrier();
    if (is_timed && (iteration + 1) % loop.event_every == 0) backend_.record_event();
    if (pauses) {
      const Stopwatch pause;
      low_skew_barrier();
      untimed += pause.elapsed();
    }
  }
  return untimed;
}

void LoopRunner::device_barrier() {
  const Workload tiny{{}, sizeof(float), Placement::out_of_place, Launch::eager};
  std::vector<Operation> batch;
  batch.reserve(static_cast<std::size_t>(local_ranks_.count));
  for (int local_id = 0; local_id < local_ranks_.count; ++local_id)
    batch.push_back(operation(tiny, local_id));
  slot_.enter(Phase::blocked);
  backend_.device_barrier(batch);
}

void LoopRunner::wait() {
  slot_.enter(Phase::polling);
  backend_.wait();
  if (queued_ > 0) op_time_ = since_first_queued_.elapsed() / static_cast<double>(std::exchange(queued_, 0));
  since_signal_ = {};
  slot_.enter(Phase::blocked);
}

void LoopRunner::barrier() {
  slot_.enter(Phase::at_barrier);
  threads_.barrier();
  slot_.enter(Phase::blocked);
}

void LoopRunner::low_skew_barrier() {
  if (threads_.has_low_skew_barrier()) {
    barrier();
    return;
  }
  device_barrier();
  wait();
}

}  // namespace commroof::bench
