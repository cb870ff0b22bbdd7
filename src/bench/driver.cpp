#include "bench/driver.hpp"

#include <algorithm>

namespace commroof::bench {

Driver::Driver(Backend& backend, const Seat& seat, job::Group& threads, Watchdog::Post& post)
    : backend_(backend), seat_(seat), threads_(threads), post_(post) {}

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
  // The barriers keep every rank idle while any rank builds or destroys a graph.
  barrier();
  if (graph) {
    backend_.capture([&] { enqueue_loop(workload, loop); });
    barrier();
  }
  body([&] {
    if (!graph) return enqueue_loop(workload, loop);
    post_.enter(Phase::blocked);
    backend_.replay();
    return Seconds::zero();
  });
  if (graph) {
    barrier();
    backend_.drop_graph();
  }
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
  backend_.enqueue(tiny.call, together);
}

void Driver::wait() {
  post_.enter(Phase::polling);
  backend_.wait();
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
