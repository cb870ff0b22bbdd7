// The stress test of `commroof selftest` with any number of calls, and in a form that compute-sanitizer can
// run.

#include <cstdio>

#include "backends/cuda/stress/random_calls.hpp"
#include "backends/cuda/stress/stress.hpp"
#include "kernel/stress/one_grid.hpp"
#include "plugins/kernels/operations.hpp"

namespace commroof::stress {
namespace {

using kernel::detail::allocate;
using kernel::detail::bytes_of;
using kernel::detail::check;
using kernel::detail::DeviceMemory;

constexpr const char* kUsage =
    "usage: commroof-stress threads|processes|one-grid RANKS CALLS [SEED]\n"
    "  Ranks take the GPUs in turn. one-grid puts all in one launch, for compute-sanitizer and ncu.\n";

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
}  // namespace commroof::stress

int main(int count, char** words) try {
  using namespace commroof::stress;
  const std::string_view mode = count == 4 || count == 5 ? words[1] : "";
  if (mode != "threads" && mode != "processes" && mode != "one-grid") {
    std::fputs(kUsage, stderr);
    return 2;
  }
  const StressRequest request{std::stoi(words[2]), std::stoull(words[3]),
                              count == 5 ? static_cast<std::uint32_t>(std::stoul(words[4])) : 1};
  if (request.ranks < 2 || request.ranks > commroof::kernel::kMostRanks)
    throw std::range_error("RANKS is 2 to 8.");
  if (mode == "one-grid") return run_in_one_grid(request) ? 0 : 1;
  const bool is_right = mode == "threads" ? run_as_threads(request) : run_as_processes(request);
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
