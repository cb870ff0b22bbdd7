#include "bootstrap/threads.hpp"

#include <barrier>
#include <thread>

namespace commroof::bootstrap {
namespace {

struct Meeting {
  Group& processes;
  std::barrier<> barrier;
  std::vector<std::string> offered;
  std::vector<std::string> gathered{};
};

class ThreadGroup final : public Group {
 public:
  ThreadGroup(Meeting& meeting, int threads, int thread)
      : Group((meeting.processes.rank() * threads) + thread, meeting.processes.size() * threads),
        meeting_(meeting),
        thread_(static_cast<std::size_t>(thread)) {}

  std::vector<std::string> all_gather(std::string_view mine) override {
    meeting_.offered[thread_] = mine;
    meeting_.barrier.arrive_and_wait();
    if (thread_ == 0) exchange_between_processes();
    meeting_.barrier.arrive_and_wait();
    return meeting_.gathered;
  }

  void barrier() override {
    meeting_.barrier.arrive_and_wait();
    if (meeting_.processes.size() == 1) return;
    if (thread_ == 0) meeting_.processes.barrier();
    meeting_.barrier.arrive_and_wait();
  }

  [[nodiscard]] bool has_sharp_barrier() const override { return meeting_.processes.has_sharp_barrier(); }

 private:
  void exchange_between_processes() {
    const std::size_t threads = meeting_.offered.size();
    meeting_.gathered.resize(static_cast<std::size_t>(size()));
    for (std::size_t thread = 0; thread < threads; ++thread) {
      std::vector<std::string> parts = meeting_.processes.all_gather(meeting_.offered[thread]);
      for (std::size_t process = 0; process < parts.size(); ++process) {
        meeting_.gathered[(process * threads) + thread] = std::move(parts[process]);
      }
    }
  }

  Meeting& meeting_;
  std::size_t thread_;
};

}  // namespace

void run_threads(Group& processes, int threads, const std::function<void(Group& ranks, int thread)>& body) {
  Meeting meeting{processes, std::barrier<>(threads),
                  std::vector<std::string>(static_cast<std::size_t>(threads))};
  const auto run = [&](int thread) {
    ThreadGroup ranks(meeting, threads, thread);
    body(ranks, thread);
  };
  std::vector<std::jthread> others;
  for (int thread = 1; thread < threads; ++thread) others.emplace_back(run, thread);
  run(0);
}

}  // namespace commroof::bootstrap
