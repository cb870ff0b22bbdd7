// Verified all-reduces of random types, sizes and alignments, with random delays, started near the flags'
// wrap.

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <future>

#include "backends/cuda/all_reduce_kernels.hpp"
#include "commroof/all_reduce/basic.hpp"
#include "kernel/stress/kernels.hpp"
#include "kernel/stress/meeting.hpp"

namespace commroof::test {
namespace {

using kernel::Element;
using kernel::detail::allocate;
using kernel::detail::bytes_of;
using kernel::detail::check;
using kernel::detail::Memory;

constexpr const char* kUsage =
    "usage: commroof-stress threads|processes|one-grid RANKS CALLS [SEED]\n"
    "  Ranks take the GPUs in turn. one-grid puts all in one launch, for compute-sanitizer and ncu.\n";

constexpr std::size_t kLargestBytes = std::size_t{512} << 10;

struct Request {
  int ranks;
  std::uint64_t calls;
  std::uint32_t seed;
};

class Dice {
 public:
  explicit Dice(std::uint32_t seed) : random_(seed) {}

  std::uint32_t below(std::size_t end) { return static_cast<std::uint32_t>(random_() % end); }
  bool one_in(std::size_t times) { return below(times) == 0; }
  /// Each power of two is as likely as the next.
  std::uint32_t size() { return 1 + below(kLargestBytes >> below(18)); }
  std::uint32_t flag_near_wrap() { return ~below(std::size_t{1} << below(12)); }

  Sum sum() {
    const auto element = static_cast<Element>(below(3));
    const auto count = static_cast<std::uint32_t>(kernel::detail::divided_up(size(), bytes_of(element)));
    return {nullptr, nullptr, count > 256 && one_in(2) ? count / 256 * 256 : count, element, below(~0U),
            false,   0};
  }

  std::size_t misalignment(Element element) { return one_in(3) ? below(8) * bytes_of(element) : 0; }

 private:
  std::mt19937 random_;
};

bool report(const Tally& tally, int rank, std::uint64_t calls) {
  std::printf("rank %d: %llu calls verified, %llu wrong elements\n", rank, tally.sums, tally.wrong);
  return std::fflush(stdout) == 0 && tally.wrong == 0 && tally.sums >= calls;
}

class StressedRank {
 public:
  StressedRank(const Request& request, const SharedMeeting& meeting, int rank)
      : request_(request),
        meeting_(meeting),
        rank_(rank),
        alike_(request.seed),
        own_(request.seed + 1 + static_cast<std::uint32_t>(rank)) {
    check(cudaMemsetAsync(tally(), 0, sizeof(Tally), stream_.get()), "clearing the tally");
    load_helpers();
  }

  bool run() {
    const std::uint64_t most_of_a_life = std::min<std::uint64_t>(request_.calls / 10 + 1, 50'000);
    for (std::uint64_t done = 0; done < request_.calls;) done += live(most_of_a_life);
    Tally found{};
    check(cudaMemcpy(&found, tally(), sizeof(found), cudaMemcpyDefault), "reading the tally");
    return report(found, rank_, request_.calls);
  }

 private:
  static constexpr std::size_t kMargin = 256;
  static constexpr std::size_t kLane = kLargestBytes + (2 * kMargin);
  /// Inputs and outputs of two bursts, since one is checked while the next is prepared.
  static constexpr std::size_t kLanes = std::size_t{4} * Burst::kMaxSums;

  [[nodiscard]] Tally* tally() const { return static_cast<Tally*>(tally_.get()); }
  /// Within its allocation, and differently so on each rank.
  [[nodiscard]] char* registered() const {
    return static_cast<char*>(memory_.get()) + (kMargin * static_cast<std::size_t>(rank_ + 1));
  }

  /// One AllReduce with settings of its own: a script of calls, first eager and then replayed as a graph.
  std::uint64_t live(std::uint64_t calls) {
    constexpr std::array kBlocks{1, 2, 5, 8, 16, 16, 23, 32, 32, 32, 64, 64};
    kernel::Options options{.max_blocks = kBlocks.at(alike_.below(kBlocks.size())),
                            .deadline = std::chrono::seconds(5)};
    const std::uint32_t first_flag = alike_.flag_near_wrap();
    if (!alike_.one_in(8)) options.crossovers = {alike_.size(), alike_.size()};

    kernel::detail::BasicAllReduce all_reduce(backends::cuda::all_reduce_kernels(), meeting_.as_rank(rank_),
                                              options, first_flag);
    // Several windows in one allocation, as with a framework's allocator.
    for (std::size_t lane = 0; lane < kLanes; lane += 3)
      all_reduce.register_buffer(registered() + (lane * kLane), 3 * kLane);

    std::vector<Burst> script;
    std::uint64_t length = 0;
    while (length < std::min<std::uint64_t>(calls / 2 + 1, 500)) {
      script.push_back(random_burst(script.size() % 2));
      length += static_cast<std::uint64_t>(script.back().size);
    }
    const auto graph = capture(all_reduce, script);
    meeting_.barrier();
    enqueue(all_reduce, script);
    std::uint64_t done = length;
    for (; done < calls; done += length) {
      // A rank that blocks on a full launch queue can starve those that share its GPU.
      check(cudaStreamSynchronize(stream_.get()), "running the calls");
      check(cudaGraphLaunch(graph.get(), stream_.get()), "replaying the calls");
    }
    check(cudaStreamSynchronize(stream_.get()), "running the calls");
    all_reduce.check();
    all_reduce.close();
    return done;
  }

  Burst random_burst(std::size_t half) {
    Burst burst{{}, 1 + static_cast<int>(alike_.below(Burst::kMaxSums))};
    // Registered buffers must lie alike on all ranks. Others may lie anyhow.
    const bool is_registered = !alike_.one_in(3);
    Dice& placing = is_registered ? alike_ : own_;
    char* lane = registered() + ((is_registered ? 0 : kLanes) + (half * kLanes / 2)) * kLane + kMargin;
    for (int i = 0; i < burst.size; ++i, lane += 2 * kLane) {
      Sum& sum = burst.sums[i];
      if (i > 0 && !burst.sums[i - 1].follows && alike_.one_in(3)) {
        sum = burst.sums[i - 1];
        sum.input = sum.output;
        sum.follows = true;
      } else {
        sum = alike_.sum();
        sum.input = lane + placing.misalignment(sum.element);
      }
      sum.output =
          !sum.follows && placing.one_in(2) ? sum.input : lane + kLane + placing.misalignment(sum.element);
      sum.guards = 16;
    }
    return burst;
  }

  void enqueue(const kernel::detail::BasicAllReduce& all_reduce, const std::vector<Burst>& script) const {
    Burst previous{};
    for (const Burst& burst : script) {
      tend(previous, burst, rank_, request_.ranks, tally(), stream_.get());
      for (int i = 0; i < burst.size; ++i) {
        const Sum& sum = burst.sums[i];
        all_reduce.sum(sum.element, sum.input, sum.output, sum.count, stream_.get());
      }
      previous = burst;
    }
    tend(previous, {}, rank_, request_.ranks, tally(), stream_.get());
    count_replay(tally(), stream_.get());
  }

  [[nodiscard]] kernel::detail::GraphExec capture(const kernel::detail::BasicAllReduce& all_reduce,
                                                  const std::vector<Burst>& script) const {
    return kernel::detail::capture(stream_.get(), [&] { enqueue(all_reduce, script); });
  }

  const Request& request_;
  const SharedMeeting& meeting_;
  int rank_;
  Dice alike_;  ///< The same on all ranks.
  Dice own_;
  kernel::detail::Stream stream_ = kernel::detail::make_stream();
  Memory tally_ = allocate(sizeof(Tally));
  Memory memory_ = allocate(((2 * kLanes) + 1) * kLane);
};

bool run_rank(const Request& request, const SharedMeeting& meeting, int rank) try {
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus), "looking for GPUs");
  check(cudaSetDevice(rank % gpus), "choosing a GPU");
  return StressedRank(request, meeting, rank).run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  std::_Exit(1);
}

bool run_as_threads(const Request& request) {
  const SharedMeeting meeting(request.ranks);
  std::vector<std::future<bool>> ranks(static_cast<std::size_t>(request.ranks));
  for (int rank = 0; rank < request.ranks; ++rank)
    ranks[static_cast<std::size_t>(rank)] =
        std::async(std::launch::async, [&, rank] { return run_rank(request, meeting, rank); });
  return std::ranges::all_of(ranks, [](std::future<bool>& rank) { return rank.get(); });
}

bool run_as_processes(const Request& request) {
  const SharedMeeting meeting(request.ranks);
  for (int rank = 0; rank < request.ranks; ++rank) {
    if (fork() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::_Exit(run_rank(request, meeting, rank) ? 0 : 1);
  }
  for (int rank = 0, status = 0; rank < request.ranks; ++rank) {
    if (wait(&status) < 0 || status != 0) return false;
  }
  return true;
}

/// Each buffer is an allocation that ends where it does, so that memcheck sees any access past it.
void sum_once_in_one_grid(Dice& dice, AllRanks& all, Tally* tallies) {
  const int ranks = all.teams[0].ranks;
  const Sum sum = dice.sum();
  const std::size_t bytes = sum.count * bytes_of(sum.element);
  const auto algorithm = static_cast<kernel::Algorithm>(dice.below(3));
  std::vector<Memory> buffers;
  const auto buffer = [&] {
    const std::size_t skipped = algorithm == kernel::Algorithm::direct ? 0 : dice.misalignment(sum.element);
    return static_cast<char*>(buffers.emplace_back(allocate(skipped + bytes)).get()) + skipped;
  };
  std::vector<Burst> bursts;
  all.shared.bytes = bytes;
  all.shared.signature = sum.salt;
  for (int rank = 0; rank < ranks; ++rank) {
    Sum& own = bursts.emplace_back(Burst{{sum}, 1}).sums[0];
    all.shared.input[rank] = own.input = buffer();
    all.shared.output[rank] = own.output = dice.one_in(2) ? own.input : buffer();
    all.messages[rank] = kernel::detail::make_message(own.input, own.output, bytes);
    tend({}, bursts.back(), rank, ranks, tallies + rank, nullptr);
  }
  sum_in_one_grid(kernel::detail::plan_for(algorithm, bytes, ranks, 4), sum.element, all);
  for (int rank = 0; rank < ranks; ++rank)
    tend(bursts[static_cast<std::size_t>(rank)], {}, rank, ranks, tallies + rank, nullptr);
  check(cudaDeviceSynchronize(), "running all ranks");
}

bool run_in_one_grid(const Request& request) {
  Dice dice(request.seed);
  const std::uint32_t flag = ~std::uint32_t{10};
  const auto ranks = static_cast<std::size_t>(request.ranks);
  std::vector<Memory> memory;
  std::array<void*, kernel::kMaxRanks> mailboxes{};
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    mailboxes[rank] = memory.emplace_back(allocate(sizeof(kernel::detail::Mailbox))).get();
    kernel::detail::launch(backends::cuda::all_reduce_kernels().reset,
                           {kernel::kMaxBlocks, kernel::detail::kMaxThreads}, nullptr, mailboxes[rank], flag);
  }
  auto* const failure =
      static_cast<std::uint32_t*>(memory.emplace_back(allocate(sizeof(std::uint32_t))).get());
  check(cudaMemset(failure, 0, sizeof(std::uint32_t)), "clearing the failure");
  auto* const tallies = static_cast<Tally*>(memory.emplace_back(allocate(ranks * sizeof(Tally))).get());
  check(cudaMemset(tallies, 0, ranks * sizeof(Tally)), "clearing the tallies");
  AllRanks all{};
  for (int rank = 0; rank < request.ranks; ++rank)
    all.teams[rank] = kernel::detail::make_team(rank, request.ranks, mailboxes, 5'000'000'000, failure);
  for (std::uint64_t call = 0; call < request.calls; ++call) sum_once_in_one_grid(dice, all, tallies);

  std::uint32_t code = 0;
  check(cudaMemcpy(&code, failure, sizeof(code), cudaMemcpyDefault), "reading the failure");
  if (code != 0) throw std::runtime_error("a rank gave up.");
  std::vector<Tally> found(ranks);
  check(cudaMemcpy(found.data(), tallies, ranks * sizeof(Tally), cudaMemcpyDefault), "reading the tallies");
  int rank = 0;
  return std::ranges::all_of(found, [&](const Tally& tally) { return report(tally, rank++, request.calls); });
}

}  // namespace
}  // namespace commroof::test

int main(int count, char** words) try {
  using namespace commroof::test;
  const std::string_view mode = count == 4 || count == 5 ? words[1] : "";
  if (mode != "threads" && mode != "processes" && mode != "one-grid") {
    std::fputs(kUsage, stderr);
    return 2;
  }
  const Request request{std::stoi(words[2]), std::stoull(words[3]),
                        count == 5 ? static_cast<std::uint32_t>(std::stoul(words[4])) : 1};
  if (request.ranks < 2 || request.ranks > commroof::kernel::kMaxRanks)
    throw std::range_error("RANKS is 2 to 8.");
  // Streams that share a hardware queue wait for each other.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
  if (mode == "one-grid") return run_in_one_grid(request) ? 0 : 1;
  const bool is_right = mode == "threads" ? run_as_threads(request) : run_as_processes(request);
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
