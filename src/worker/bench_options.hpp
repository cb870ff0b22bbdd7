#pragma once

#include "backends/own_kernel.hpp"
#include "bench/sweep_runner.hpp"
#include "bootstrap/split.hpp"
#include "worker/hardware_options.hpp"
#include "worker/job_options.hpp"

namespace commroof::worker {

inline constexpr int kEveryRoot = -1;

struct BenchOptions {
  HardwareOptions hardware{};
  JobOptions job{};
  Strings command_line{};

  std::vector<Collective> collectives{};
  std::vector<Datatype> datatypes{Datatype::float32};
  std::vector<Reduction> reductions{Reduction::sum};
  int root = 0;
  SizeRange sizes{};
  std::vector<SizeRange> listed_sizes{};
  std::vector<Launch> launches{};
  std::vector<Placement> placements{kPlacements.begin(), kPlacements.end()};
  Registration registration = Registration::none;
  int skipped_elements = 0;
  backends::KernelSettings kernel{};

  int threads = 1;
  int gpus = 1;
  bool parallel_init = false;
  bool share_gpu = false;
  std::optional<bootstrap::Split> split{};

  bench::FixedCounts counts{.graph_launches = 0};
  int skipped_iterations = 0;
  int cycles = 1;
  int checks = 1;
  bool adaptive = false;
  int chain = 0;
  std::vector<SizeRange> chain_sizes{};
  std::vector<Trial> trials{};
  stats::StoppingRule rule{};
  bool attribute = false;
  bool counts_nodes = false;
  std::optional<double> longest_operation_s{};

  bool tails = false;
  int tail_samples = 1000;
  Bytes tail_max_bytes = ~Bytes{0};
  bool per_rank = false;
  Bytes per_rank_max_bytes = 64 * kMiB;
  bool enqueue_column = false;
  bool count_traffic = false;
  bool enqueue_as_time = false;
  bool timestamps = false;
  std::optional<double> least_busbw_gbs{};
  std::optional<std::string> json_file{};
  bool json = false;

  [[nodiscard]] int ranks_each() const { return threads * gpus; }
};

/// Completes the options from each other and from nccl-tests' variables, and refuses what cannot work.
/// Returns what it had to leave out, as nccl-tests would.
Strings settle(BenchOptions& options);

/// Every call that the options ask for, but those that `why_not` rules out: they are listed in `left_out`.
/// Throws Unsupported if a collective is left with none.
std::vector<Call> calls_of(const BenchOptions& options, int ranks,
                           const std::function<std::optional<std::string>(const Call&)>& why_not,
                           Strings& left_out);

/// What the processes of one job must have been asked alike.
std::string describe_request(const BenchOptions& options);

}  // namespace commroof::worker
