// A made-up job of several processes, which drives the recorder through the stand-ins. Its arguments are
// NAME=NUMBER, and `option` shows their names. Each step takes 10 ms and has three layers, whose collectives
// move 2, 4 and 6 MiB in 48 µs each.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <thread>

#include "stand_ins/job/gpu.hpp"
#include "stand_ins/job/nccl.hpp"

namespace {

constexpr std::int64_t kUs = 1000;
constexpr std::int64_t kStepTime = 10'000 * kUs;
constexpr std::size_t kLayers = 3;

std::map<std::string, int, std::less<>> options;
int option(std::string_view name, int fallback = -1) {
  const auto found = options.find(name);
  return found == options.end() ? fallback : found->second;
}

std::int64_t now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

class Rank {
 public:
  Rank(int rank, std::int64_t origin)
      : rank_(rank),
        origin_(origin),
        nccl_(option("nccl", 5), static_cast<std::uint64_t>(origin), option("ranks", 4), rank) {}

  /// As in vLLM, there is a graph for each of several sizes, and each is instantiated right after its
  /// capture.
  void capture_graphs() {
    for (std::uint64_t graph = 1; graph <= 5; graph += 2) {
      for (std::size_t layer = 0; layer < kLayers; ++layer) {
        const std::size_t count = (layer + 1) << (graph == 3 ? 20U : 10U);
        nccl_.run_group({{"AllReduce", count}}, true,
                        [&] { stand_in_gpu().captured_node = node_of(graph, (2 * layer) + 1); });
      }
    }
    stand_in_gpu().captured_node = 0;
  }

  void start_up() {
    for (int parameter = 0; parameter < 6; ++parameter) {
      const std::int64_t start = origin_ - (20 * kStepTime) + (100 * kUs * parameter);
      stand_in_clock_of_thread() = start;
      nccl_.run_group({{"Broadcast", 512}}, false,
                      [&] { run("ncclDevKernel_Broadcast", start, start + 9000); });
    }
  }

  void run_step(int step) {
    const std::int64_t begin = origin_ + (step * kStepTime);
    std::this_thread::sleep_for(std::chrono::nanoseconds(begin - now()));
    // All ranks draw the same numbers.
    std::minstd_rand random(static_cast<unsigned>(step) + 1);
    random.discard(3);
    const auto delay = [&](bool is_late) { return is_late ? 2000 * kUs : 0; };
    const auto compute = [&](bool is_slow) { return (is_slow ? 2000 : 1500) * kUs; };
    stand_in_clock_of_thread() = begin + delay(rank_ == option("late"));
    if (is_graph_) launch(true);
    std::int64_t own = stand_in_clock_of_thread() + (10 * kUs);
    std::int64_t last = begin + delay(option("late") >= 0) + (10 * kUs);
    for (std::size_t layer = 0; layer < kLayers; ++layer) {
      const auto jitter = static_cast<std::int64_t>(random() % 20'000);
      const std::int64_t arrival = own + compute(rank_ == option("slow")) + jitter;
      const std::int64_t end = last + compute(option("slow") >= 0) + jitter + (48 * kUs);
      run("_ZN5model4gemmEv", own, arrival, 2 * layer);
      const auto communicate = [&] { run("ncclDevKernel_Generic", arrival, end, (2 * layer) + 1); };
      is_graph_ ? communicate() : nccl_.run_group(operations_of(layer), false, communicate);
      own = last = end;
    }
    run("optimizer", own, own + (200 * kUs), 2 * kLayers);
  }

 private:
  static std::uint64_t node_of(std::uint64_t graph, std::uint64_t node) { return (graph << 32U) + node; }

  [[nodiscard]] std::vector<stand_in::Operation> operations_of(std::size_t layer) const {
    const int ranks = option("ranks", 4);
    const std::size_t count = (layer + 1) << 20U;
    const std::size_t share = count / static_cast<std::size_t>(ranks);
    if (option("mixed") < 0) return {{"AllReduce", count}};
    if (layer == 0) return {{"AllGather", share / 2}, {"AllGather", share / 2}};
    if (layer == 1) return {{"Send", count, rank_ ^ 1}, {"Recv", count, rank_ ^ 1}};
    std::vector<stand_in::Operation> all;
    for (int peer = 0; peer < ranks; ++peer)
      all.insert(all.end(), {{"Send", share, peer}, {"Recv", share, peer}});
    return all;
  }

  void launch(bool is_graph) {
    ++correlation_;
    stand_in_clock_of_thread() += kUs;
    if (const auto tell = stand_in_gpu().on_launch) tell({correlation_, is_graph});
    stand_in_clock_of_thread() += kUs;
  }

  void run(const char* name, std::int64_t start, std::int64_t end, std::optional<std::uint64_t> node = {}) {
    const bool is_replayed = is_graph_ && node;
    if (!is_replayed) launch(false);
    if (const auto tell = stand_in_gpu().on_kernel)
      tell({name, start, end, correlation_, is_replayed ? node_of(4, *node) : 0});
  }

  int rank_;
  std::int64_t origin_;
  stand_in::Nccl nccl_;
  bool is_graph_ = option("graph") > 0;
  std::uint32_t correlation_ = 0;
};

void fork_a_child_that_exits() {
  if (fork() == 0) std::exit(0);
  if (int status = 0; wait(&status) < 0 || status != 0) std::abort();
}

void run_rank(int rank, std::int64_t origin) {
  if (option("no_launcher") < 0) {
    setenv("RANK", std::to_string(rank).c_str(), 1);
    setenv("WORLD_SIZE", std::to_string(option("ranks", 4)).c_str(), 1);
  }
  if (const auto bytes = static_cast<rlim_t>(option("disk")); option("disk") >= 0) {
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  stand_in_gpu().number = option("shared_gpu") > 0 ? 0 : rank;
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  void* const framework =
      option("no_cupti") > 0 ? nullptr : dlopen((folder / "libframework.so").c_str(), RTLD_LAZY);
  const auto start_profiler = [&](bool subscribes) {
    reinterpret_cast<void (*)(bool)>(dlsym(framework, "start_profiler"))(subscribes);
  };
  if (option("profile_from") == 0) start_profiler(true);
  cuInit(0);
  Rank own(rank, origin);
  if (option("graph") > 0) own.capture_graphs();
  std::this_thread::sleep_for(std::chrono::nanoseconds(origin - (20 * kStepTime) - now()));
  if (option("profile_from") != 0) own.start_up();
  for (int step = 0; step < option("steps", 40); ++step) {
    if (step > 0 && step == option("profile_from")) start_profiler(option("subscribes", 1) > 0);
    if (step == option("fork")) fork_a_child_that_exits();
    if (step == option("killed")) (void)raise(SIGKILL);
    own.run_step(step);
  }
  if (option("profile_from") >= 0) reinterpret_cast<void (*)()>(dlsym(framework, "stop_profiler"))();
}

}  // namespace

int main(int argc, char** argv) {
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc))
    options[word.substr(0, word.find('='))] = std::stoi(word.substr(word.find('=') + 1));
  const std::int64_t origin = now() + (40 * kStepTime);
  for (int rank = 0; rank < option("ranks", 4); ++rank) {
    if (fork() != 0) continue;
    run_rank(rank, origin);
    return 0;
  }
  int code = 0;
  for (int status = 0; wait(&status) > 0;) code = status == 0 ? code : 1;
  std::puts("the job is done");
  return code;
}
