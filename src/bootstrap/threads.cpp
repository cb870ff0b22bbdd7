#include "bootstrap/threads.hpp"

#include <barrier>
#include <thread>

namespace commroof::bootstrap {
namespace {

struct ThreadExchange {
  RankGroup& processes;
  std::barrier<> barrier;
  Strings sent;
  Strings gathered{};
};

class ThreadGroup final : public RankGroup {
 public:
  ThreadGroup(ThreadExchange& exchange, int threads, int thread)
      : RankGroup((exchange.processes.rank() * threads) + thread, exchange.processes.size() * threads),
        exchange_(exchange),
        thread_(static_cast<std::size_t>(thread)) {}

  Strings all_gather(std::string_view mine) override {
    exchange_.sent[thread_] = mine;
    exchange_.barrier.arrive_and_wait();
    if (thread_ == 0) exchange_between_processes();
    exchange_.barrier.arrive_and_wait();
    return exchange_.gathered;
  }

  void barrier() override {
    exchange_.barrier.arrive_and_wait();
    if (exchange_.processes.size() == 1) return;
    if (thread_ == 0) exchange_.processes.barrier();
    exchange_.barrier.arrive_and_wait();
  }

  [[nodiscard]] bool has_low_skew_barrier() const override {
    return exchange_.processes.has_low_skew_barrier();
  }

 private:
  void exchange_between_processes() {
    const std::size_t threads = exchange_.sent.size();
    exchange_.gathered.resize(static_cast<std::size_t>(size()));
    for (std::size_t thread = 0; thread < threads; ++thread) {
      Strings parts = exchange_.processes.all_gather(exchange_.sent[thread]);
      for (std::size_t process = 0; process < parts.size(); ++process) {
        exchange_.gathered[(process * threads) + thread] = std::move(parts[process]);
      }
    }
  }

  ThreadExchange& exchange_;
  std::size_t thread_;
};

}  // namespace

void run_threads(RankGroup& processes, int threads,
                 const std::function<void(RankGroup& ranks, int thread)>& body) {
  ThreadExchange exchange{processes, std::barrier<>(threads), Strings(static_cast<std::size_t>(threads))};
  const auto run = [&](int thread) {
    ThreadGroup ranks(exchange, threads, thread);
    body(ranks, thread);
  };
  std::vector<std::jthread> others;
  for (int thread = 1; thread < threads; ++thread) others.emplace_back(run, thread);
  run(0);
}

}  // namespace commroof::bootstrap
