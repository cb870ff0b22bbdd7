#include "backends/cuda/stress/stress.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <future>

#include "backends/cuda/stress/random_calls.hpp"
#include "backends/cuda/stress/shared_all_gather.hpp"
#include "plugins/kernels/operations.hpp"

namespace commroof::stress {
namespace {

using kernel::compiled::Operations;
using kernel::detail::allocate;
using kernel::detail::check;
using kernel::detail::DeviceMemory;

class StressedRank {
 public:
  StressedRank(const StressRequest& request, const SharedAllGather& all_gather, int rank)
      : request_(request),
        all_gather_(all_gather),
        rank_(rank),
        common_(request.seed),
        own_(request.seed + 1 + static_cast<std::uint32_t>(rank)) {
    check(cudaMemsetAsync(counts(), 0, sizeof(StressCounts), stream_.get()), "clearing the counts");
    load_test_kernels();
  }

  bool run() {
    const std::uint64_t max_calls_per_instance = std::min<std::uint64_t>(request_.calls / 10 + 1, 50'000);
    for (std::uint64_t done = 0; done < request_.calls;) done += run_one_instance(max_calls_per_instance);
    StressCounts found{};
    check(cudaMemcpy(&found, counts(), sizeof(found), cudaMemcpyDefault), "reading the counts");
    const auto checksums = all_gather_.as_rank(rank_).all_gather(
        {reinterpret_cast<const char*>(&found.checksum), sizeof(found.checksum)});
    if (std::ranges::count(checksums, checksums.front()) != request_.ranks)
      throw std::runtime_error("the ranks' normalised outputs differ.");
    return report(found, rank_, request_.calls);
  }

 private:
  static constexpr std::size_t kMargin = 256;
  static constexpr std::size_t kBufferStride = kMaxStressBytes + (2 * kMargin);
  /// Inputs and outputs of two bursts, since one is checked while the next is prepared.
  static constexpr std::size_t kBuffers = std::size_t{4} * Burst::kMaxSums;

  [[nodiscard]] StressCounts* counts() const { return static_cast<StressCounts*>(counts_.get()); }
  /// Within its allocation, and differently so on each rank.
  [[nodiscard]] char* registered() const {
    return static_cast<char*>(memory_.get()) + (kMargin * static_cast<std::size_t>(rank_ + 1));
  }

  /// One communicator with settings of its own: a script of calls, first eager and then replayed as a graph.
  std::uint64_t run_one_instance(std::uint64_t calls) {
    constexpr std::array kBlocks{1, 2, 5, 8, 16, 16, 23, 32, 32, 32, 64, 64};
    const kernel::CommunicatorOptions options{kBlocks.at(common_.below(kBlocks.size())),
                                              std::chrono::seconds(5)};
    const std::uint32_t first_flag = common_.flag_near_wrap();
    std::optional<kernel::Crossovers> crossovers;
    if (!common_.one_in(8)) crossovers = {common_.size(), common_.size()};

    Operations operations(all_gather_.as_rank(rank_), options, crossovers, first_flag);
    // Several windows in one allocation, as with a framework's allocator.
    for (std::size_t buffer = 0; buffer < kBuffers; buffer += 3)
      operations.communicator.register_buffer(registered() + (buffer * kBufferStride), 3 * kBufferStride);

    std::vector<Burst> script;
    std::uint64_t length = 0;
    while (length < std::min<std::uint64_t>(calls / 2 + 1, 500)) {
      script.push_back(random_burst(script.size() % 2));
      length += static_cast<std::uint64_t>(script.back().size);
    }
    const auto graph = capture(operations, script);
    all_gather_.barrier();
    enqueue(operations, script);
    std::uint64_t done = length;
    for (; done < calls; done += length) {
      // A rank that blocks on a full launch queue can starve those that share its GPU.
      check(cudaStreamSynchronize(stream_.get()), "running the calls");
      check(cudaGraphLaunch(graph.get(), stream_.get()), "replaying the calls");
    }
    check(cudaStreamSynchronize(stream_.get()), "running the calls");
    operations.communicator.check();
    operations.communicator.close();
    return done;
  }

  Burst random_burst(std::size_t half) {
    Burst burst{{}, 1 + static_cast<int>(common_.below(Burst::kMaxSums))};
    // Registered buffers must lie alike on all ranks. Others may lie anyhow.
    const bool is_registered = !common_.one_in(3);
    RandomCalls& placing = is_registered ? common_ : own_;
    char* buffer =
        registered() + ((is_registered ? 0 : kBuffers) + (half * kBuffers / 2)) * kBufferStride + kMargin;
    for (int i = 0; i < burst.size; ++i, buffer += 2 * kBufferStride) {
      Sum& sum = burst.sums[i];
      if (i > 0 && !burst.sums[i - 1].follows && burst.sums[i - 1].hidden == 0 && common_.one_in(3)) {
        sum = burst.sums[i - 1];
        sum.input = sum.output;
        sum.follows = true;
      } else {
        sum = common_.one_in(3) ? common_.sum() : common_.fused_sum();
        sum.input = buffer + placing.misalignment(sum);
      }
      sum.output =
          !sum.follows && placing.one_in(2) ? sum.input : buffer + kBufferStride + placing.misalignment(sum);
      sum.guards = 16;
      if (sum.hidden == 0) continue;
      char* const more =
          registered() +
          ((2 * kBuffers + 3 * (half * Burst::kMaxSums + static_cast<std::size_t>(i))) * kBufferStride) +
          kMargin;
      sum.residual = more + own_.misalignment(sum);
      sum.new_residual = own_.one_in(2) ? sum.residual : more + kBufferStride + own_.misalignment(sum);
      sum.weight = more + (2 * kBufferStride) + own_.misalignment(sum);
    }
    return burst;
  }

  void enqueue(const Operations& operations, const std::vector<Burst>& script) const {
    Burst previous{};
    for (const Burst& burst : script) {
      check_and_prepare(previous, burst, rank_, request_.ranks, counts(), stream_.get());
      for (int i = 0; i < burst.size; ++i) {
        const Sum& sum = burst.sums[i];
        if (sum.hidden > 0) {
          operations.fused.run(sum.element, sum.norm_operands(), stream_.get());
        } else {
          operations.plain.sum(sum.element, sum.input, sum.output, sum.count, stream_.get());
        }
      }
      previous = burst;
    }
    check_and_prepare(previous, {}, rank_, request_.ranks, counts(), stream_.get());
    count_replay(counts(), stream_.get());
  }

  [[nodiscard]] kernel::detail::GraphExec capture(const Operations& operations,
                                                  const std::vector<Burst>& script) const {
    return kernel::detail::capture(stream_.get(), [&] { enqueue(operations, script); });
  }

  const StressRequest& request_;
  const SharedAllGather& all_gather_;
  int rank_;
  RandomCalls common_;  ///< The same on all ranks.
  RandomCalls own_;
  kernel::detail::Stream stream_ = kernel::detail::make_stream();
  DeviceMemory<> counts_ = allocate(sizeof(StressCounts));
  /// The registered buffers, as many others, and three more for each fused call.
  DeviceMemory<> memory_ = allocate(((4 * kBuffers) + 1) * kBufferStride);
};

bool run_rank(const StressRequest& request, const SharedAllGather& all_gather, int rank) try {
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus), "looking for GPUs");
  check(cudaSetDevice(rank % gpus), "choosing a GPU");
  return StressedRank(request, all_gather, rank).run();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  std::_Exit(1);
}

}  // namespace

bool report(const StressCounts& counts, int rank, std::uint64_t calls) {
  std::printf("rank %d: %llu calls verified, %llu of them fused, %llu wrong elements\n", rank, counts.sums,
              counts.fused, counts.wrong);
  return std::fflush(stdout) == 0 && counts.wrong == 0 && counts.sums >= calls;
}

bool run_as_threads(const StressRequest& request) {
  // Streams that share a hardware queue wait for each other. Processes under MPS cannot each have this many.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
  const SharedAllGather all_gather(request.ranks);
  std::vector<std::future<bool>> ranks(static_cast<std::size_t>(request.ranks));
  for (int rank = 0; rank < request.ranks; ++rank)
    ranks[static_cast<std::size_t>(rank)] =
        std::async(std::launch::async, [&, rank] { return run_rank(request, all_gather, rank); });
  return std::ranges::all_of(ranks, [](std::future<bool>& rank) { return rank.get(); });
}

bool run_as_processes(const StressRequest& request) {
  const SharedAllGather all_gather(request.ranks);
  for (int rank = 0; rank < request.ranks; ++rank) {
    if (fork() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::_Exit(run_rank(request, all_gather, rank) ? 0 : 1);
  }
  for (int rank = 0, status = 0; rank < request.ranks; ++rank) {
    if (wait(&status) < 0 || status != 0) return false;
  }
  return true;
}

}  // namespace commroof::stress
