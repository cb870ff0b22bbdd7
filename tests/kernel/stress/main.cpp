// Verified all-reduces, plain and fused, of random types, sizes and alignments, with random delays, started
// near the flags' wrap.

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <future>

#include "kernel/stress/kernels.hpp"
#include "kernel/stress/shared_all_gather.hpp"
#include "plugins/kernels/operations.hpp"

namespace commroof::test {
namespace {

using kernel::Element;
using kernel::compiled::Operations;
using kernel::detail::allocate;
using kernel::detail::bytes_of;
using kernel::detail::check;
using kernel::detail::DeviceMemory;

constexpr const char* kUsage =
    "usage: commroof-stress threads|processes|one-grid RANKS CALLS [SEED]\n"
    "  Ranks take the GPUs in turn. one-grid puts all in one launch, for compute-sanitizer and ncu.\n";

constexpr std::size_t kMaxStressBytes = std::size_t{512} << 10;

struct StressRequest {
  int ranks;
  std::uint64_t calls;
  std::uint32_t seed;
};

class RandomCalls {
 public:
  explicit RandomCalls(std::uint32_t seed) : random_(seed) {}

  std::uint32_t below(std::size_t end) { return static_cast<std::uint32_t>(random_() % end); }
  bool one_in(std::size_t times) { return below(times) == 0; }
  /// Each power of two is as likely as the next.
  std::uint32_t size() { return 1 + below(kMaxStressBytes >> below(18)); }
  std::uint32_t flag_near_wrap() { return ~below(std::size_t{1} << below(12)); }

  Sum sum() {
    const auto element = static_cast<Element>(below(3));
    const auto count = static_cast<std::uint32_t>(kernel::detail::ceil_div(size(), bytes_of(element)));
    return {nullptr, nullptr, count > 256 && one_in(2) ? count / 256 * 256 : count, element, below(~0U),
            false,   0};
  }

  /// Half of the hidden sizes are those of real models.
  Sum fused_sum() {
    constexpr std::array kRealSizes{576U,  896U,  2048U, 2880U,  3584U, 4096U,
                                    5120U, 7168U, 8192U, 16384U, 20480U};
    Sum fused = sum();
    fused.element = one_in(2) ? Element::float16 : Element::bfloat16;
    fused.hidden = one_in(2) ? kRealSizes.at(below(kRealSizes.size())) : 4 * (1 + below(4096U >> below(10)));
    const std::uint32_t most_tokens =
        std::min(static_cast<std::uint32_t>(kMaxStressBytes / 2) / fused.hidden, 512U);
    fused.count = fused.hidden * (1 + below(std::max(most_tokens >> below(7), 1U)));
    return fused;
  }

  std::size_t misalignment(const Sum& sum) {
    return one_in(3) ? below(8) * (sum.hidden > 0 ? 8 : bytes_of(sum.element)) : 0;
  }

 private:
  std::mt19937 random_;
};

bool report(const StressCounts& counts, int rank, std::uint64_t calls) {
  std::printf("rank %d: %llu calls verified, %llu of them fused, %llu wrong elements\n", rank, counts.sums,
              counts.fused, counts.wrong);
  return std::fflush(stdout) == 0 && counts.wrong == 0 && counts.sums >= calls;
}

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

bool run_as_threads(const StressRequest& request) {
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

/// Each buffer is an allocation that ends where it does, so that memcheck sees any access past it.
void sum_once_in_one_grid(RandomCalls& random, AllRanks& all, StressCounts* all_counts) {
  const int ranks = all.comms[0].ranks;
  const Sum sum = random.one_in(2) ? random.sum() : random.fused_sum();
  const std::size_t bytes = sum.count * bytes_of(sum.element);
  const std::size_t row = sum.hidden > 0 ? sum.hidden * bytes_of(sum.element) : bytes;
  const auto algorithm = static_cast<kernel::Algorithm>(random.below(sum.hidden > 0 ? 2 : 3));
  const kernel::Plan plan = (sum.hidden > 0 ? kernel::detail::plan_for_norm : kernel::detail::plan_for)(
      algorithm, {bytes / row, row}, {ranks, 4});
  std::vector<DeviceMemory<>> buffers;
  const auto buffer = [&](std::size_t size) {
    const std::size_t skipped = algorithm == kernel::Algorithm::direct ? 0 : random.misalignment(sum);
    return static_cast<char*>(buffers.emplace_back(allocate(skipped + size)).get()) + skipped;
  };
  std::vector<Burst> bursts;
  all.shared.bytes = bytes;
  all.shared.signature = sum.salt;
  for (int rank = 0; rank < ranks; ++rank) {
    Sum& own = bursts.emplace_back(Burst{{sum}, 1}).sums[0];
    all.shared.input[rank] = own.input = buffer(bytes);
    all.shared.output[rank] = own.output = random.one_in(2) ? own.input : buffer(bytes);
    all.messages[rank] = kernel::detail::make_message(sum.element, own.input, own.output, bytes);
    if (sum.hidden > 0) {
      own.residual = buffer(bytes);
      own.new_residual = random.one_in(2) ? own.residual : buffer(bytes);
      own.weight = buffer(row);
      all.norm_messages[rank] = kernel::detail::make_norm_message(sum.element, own.norm_operands(), plan);
    }
    check_and_prepare({}, bursts.back(), rank, ranks, all_counts + rank, nullptr);
  }
  sum_in_one_grid(plan, sum, all);
  for (int rank = 0; rank < ranks; ++rank)
    check_and_prepare(bursts[static_cast<std::size_t>(rank)], {}, rank, ranks, all_counts + rank, nullptr);
  check(cudaDeviceSynchronize(), "running all ranks");
}

bool run_in_one_grid(const StressRequest& request) {
  RandomCalls random(request.seed);
  const std::uint32_t flag = ~std::uint32_t{10};
  const auto ranks = static_cast<std::size_t>(request.ranks);
  std::vector<DeviceMemory<>> memory;
  std::array<void*, kernel::kMostRanks> mailboxes{};
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    mailboxes[rank] = memory.emplace_back(allocate(sizeof(kernel::detail::Mailbox))).get();
    kernel::detail::launch(kernel::compiled::setup().reset, {kernel::kMaxBlocks, kernel::detail::kMaxThreads},
                           nullptr, mailboxes[rank], flag);
  }
  auto* const failure =
      static_cast<std::uint32_t*>(memory.emplace_back(allocate(sizeof(std::uint32_t))).get());
  check(cudaMemset(failure, 0, sizeof(std::uint32_t)), "clearing the failure");
  auto* const all_counts =
      static_cast<StressCounts*>(memory.emplace_back(allocate(ranks * sizeof(StressCounts))).get());
  check(cudaMemset(all_counts, 0, ranks * sizeof(StressCounts)), "clearing the counts");
  AllRanks all{};
  for (int rank = 0; rank < request.ranks; ++rank)
    all.comms[rank] =
        kernel::detail::make_device_comm(rank, request.ranks, mailboxes, 5'000'000'000, failure);
  for (std::uint64_t call = 0; call < request.calls; ++call) sum_once_in_one_grid(random, all, all_counts);

  std::uint32_t code = 0;
  check(cudaMemcpy(&code, failure, sizeof(code), cudaMemcpyDefault), "reading the failure");
  if (code != 0) throw std::runtime_error("a rank gave up.");
  std::vector<StressCounts> found(ranks);
  check(cudaMemcpy(found.data(), all_counts, ranks * sizeof(StressCounts), cudaMemcpyDefault),
        "reading the counts");
  int rank = 0;
  return std::ranges::all_of(
      found, [&](const StressCounts& counts) { return report(counts, rank++, request.calls); });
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
  const StressRequest request{std::stoi(words[2]), std::stoull(words[3]),
                              count == 5 ? static_cast<std::uint32_t>(std::stoul(words[4])) : 1};
  if (request.ranks < 2 || request.ranks > commroof::kernel::kMostRanks)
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
