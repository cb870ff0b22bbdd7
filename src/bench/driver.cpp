#include "bench/driver.hpp"

#include <algorithm>
#include <utility>

namespace commroof::bench {

Driver::Driver(Backend& backend, const Seat& seat, bootstrap::Group& threads, Watchdog::Post& post)
    : backend_(backend), seat_(seat), threads_(threads), post_(post) {
  backend_.set_progress_listener([&post] { post.enter(Phase::polling); });
}

void Driver::allocate(const Arena& arena) {
  constexpr Bytes kWidestElement = 8;
  arena_ = {std::max(arena.capacity, kWidestElement), arena.skipped_elements};
  backend_.allocate(arena_.capacity + (arena_.skipped_elements * kWidestElement));
  barrier();
}

Operation Driver::operation(const Workload& workload, int member) const {
  return make_operation(workload, seat_, arena_, member, 0);
}

void Driver::with_loop(const Workload& workload, const Loop& loop,
                       const std::function<void(const std::function<Seconds()>& launch)>& body) {
  const bool graph = workload.launch == Launch::graph;
  agree_on_slowest_pace(workload);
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
    post_.enter(Phase::blocked);
    backend_.replay();
    signal_progress_after(pace_of(workload) * static_cast<double>(operations));
    return Seconds::zero();
  });
  if (graph) {
    barrier();
    backend_.drop_graph();
  }
}

/// A fast group waits at a barrier for a slow one, whose progress it cannot see.
void Driver::agree_on_slowest_pace(const Workload& workload) {
  if (seat_.ranks != threads_.size() * seat_.members)
    slowest_pace_ = std::ranges::max(gather_one(pace_of(workload)));
  loop_work_ = {};
}

Seconds Driver::pace_of(const Workload& workload) const {
  // No link is slower than this, so a first operation that had to connect the ranks misleads little.
  constexpr double kSlowestBytesPerSecond = 1e7;
  constexpr Seconds kSlowestLatency{0.01};
  const Seconds slowest =
      kSlowestLatency + Seconds(static_cast<double>(workload.bytes) / kSlowestBytesPerSecond);
  return std::min(pace_.value_or(slowest), slowest);
}

void Driver::count_queued(std::uint64_t operations) {
  // The pace may be that of a message of half the size.
  constexpr double kMargin = 3;
  if (queued_ == 0) since_first_queued_.restart();
  queued_ += operations;
  loop_work_ += kMargin * slowest_pace_ * static_cast<double>(operations);
  post_.expect_others_to_take(loop_work_);
}

/// A long queue would look like a hang. The signs come so seldom that they change no time.
void Driver::signal_progress_after(Seconds queued_work) {
  constexpr Seconds kBetweenSigns{0.25};
  since_signal_ += queued_work;
  if (since_signal_ < kBetweenSigns) return;
  backend_.signal_progress();
  since_signal_ = {};
}

Seconds Driver::enqueue_loop(const Workload& workload, const Loop& loop) {
  const bool pauses = loop.blocking == Blocking::wait_and_untimed_barrier;
  Seconds untimed{};
  std::vector<Operation> together;
  std::uint64_t number = 0;
  for (int iteration = -loop.lead_in; iteration < loop.iterations; ++iteration) {
    const bool is_marked = loop.mark_every > 0 && iteration >= 0;
    if (is_marked && (iteration == 0 || pauses)) backend_.mark();
    together.clear();
    for (int i = 0; i < loop.grouped; ++i, ++number) {
      for (int member = 0; member < seat_.members; ++member)
        together.push_back(make_operation(workload, seat_, arena_, member, number));
    }
    post_.enter(Phase::blocked);
    backend_.enqueue(workload.call, together);
    if (loop.blocking != Blocking::none) wait();
    if (loop.blocking == Blocking::none) signal_progress_after(pace_of(workload) * loop.grouped);
    if (loop.blocking == Blocking::wait_and_barrier) sharp_barrier();
    if (is_marked && (iteration + 1) % loop.mark_every == 0) backend_.mark();
    if (pauses) {
      const Stopwatch pause;
      sharp_barrier();
      untimed += pause.elapsed();
    }
  }
  return untimed;
}

void Driver::line_up() {
  const Workload tiny{{}, sizeof(float), Placement::out_of_place, Launch::eager};
  std::vector<Operation> together;
  together.reserve(static_cast<std::size_t>(seat_.members));
  for (int member = 0; member < seat_.members; ++member) together.push_back(operation(tiny, member));
  post_.enter(Phase::blocked);
  backend_.line_up(together);
}

void Driver::wait() {
  post_.enter(Phase::polling);
  backend_.wait();
  if (queued_ > 0) pace_ = since_first_queued_.elapsed() / static_cast<double>(std::exchange(queued_, 0));
  since_signal_ = {};
  post_.enter(Phase::blocked);
}

void Driver::barrier() {
  post_.enter(Phase::meeting);
  threads_.barrier();
  post_.enter(Phase::blocked);
}

void Driver::sharp_barrier() {
  if (threads_.has_sharp_barrier()) {
    barrier();
    return;
  }
  line_up();
  wait();
}

}  // namespace commroof::bench
