#pragma once

#include "backends/factory.hpp"
#include "bootstrap/split.hpp"
#include "worker/hardware_options.hpp"
#include "worker/worker_process.hpp"

namespace commroof::worker {

inline constexpr int kEveryRoot = -1;

struct BenchOptions : bench::SweepOptions {
  HardwareOptions hardware{};
  ProcessOptions process{};
  Strings command_line{};

  std::vector<Collective> collectives{};
  std::vector<Datatype> datatypes{Datatype::float32};
  std::vector<Reduction> reductions{Reduction::sum};
  int root = 0;
  std::vector<SizeRange> listed_sizes{};
  Registration registration = Registration::none;
  backends::KernelSettings kernel{};

  int gpus = 1;  ///< For each thread.
  bool parallel_init = false;
  bool share_gpu = false;
  bool ignores_mps = false;
  std::optional<bootstrap::Split> split{};

  int skipped_iterations = 0;
  bool attribute = false;
  bool counts_nodes = false;
  bool enqueue_column = false;
  bool count_traffic = false;
  bool enqueue_as_time = false;
  bool timestamps = false;
  std::optional<double> min_busbw_gbs{};
  std::optional<std::string> json_file{};
  bool json = false;

  [[nodiscard]] int ranks_each() const { return threads * gpus; }
};

/// Completes the options from each other and from nccl-tests' variables, and refuses what cannot work.
/// Returns a warning for each flag that it ignores.
Strings resolve_options(BenchOptions& options);

/// Returns every call that the options ask for, except those that the backend cannot run, whose reasons it
/// adds to `left_out`. Throws Unsupported if a collective is left with no call.
std::vector<Call> calls_of(const BenchOptions& options, const backends::BackendFactory& factory,
                           const backends::RankLayout& layout, Strings& left_out);

/// Lists the options that must be equal on all processes of a job.
std::string describe_request(const BenchOptions& options);

}  // namespace commroof::worker
