#pragma once

#include <functional>

#include "bench/link_traffic.hpp"
#include "bench/timing.hpp"
#include "protocol/record.hpp"
#include "protocol/trial.hpp"
#include "result/sweep.hpp"

namespace commroof::bench {

/// Runs each workload once, to learn what the library chooses for it.
struct Attribution {
  std::function<Choice()> latest_choice;  ///< Rank 0 calls it after each operation.
  bool by_kernel_name = false;            ///< Set for a library that does not log its choices.
};

/// What the user chooses about a sweep.
struct SweepOptions {
  std::vector<Launch> launches{};
  SizeRange sizes{};
  std::vector<Placement> placements{kPlacements.begin(), kPlacements.end()};
  std::vector<Trial> trials{};  ///< If given, these are measured in their order, in place of the sizes.
  int threads = 1;              ///< In each process.
  int skipped_elements = 0;
  int cycles = 1;  ///< How often each call's sweep runs, or 0 for no end.
  int checks = 1;
  int hidden_size = 0;  ///< As in Call.

  FixedCounts counts{.graph_launches = 0};
  bool adaptive = false;  ///< Sample until `rule` is met, instead of using `counts`.
  stats::StoppingRule rule{};
  int chain = 0;  ///< The number of dependent operations in a sample, or 0 for independent ones.
  /// If given, `sizes` are swept with independent operations first, and then chains of these sizes.
  std::optional<SizeRange> chain_sizes{};
  /// A sweep ends before the first size at which one operation would take longer than this.
  std::optional<double> max_operation_s{};

  bool tails = false;
  int tail_samples = 1000;
  Bytes tail_max_bytes = ~Bytes{0};
  bool per_rank = false;
  Bytes per_rank_max_bytes = 64 * kMiB;  ///< Ranks are timed separately at the largest size up to this.
};

/// The options, with what is known only once the job has started.
struct SweepPlan : SweepOptions {
  std::vector<Call> calls{};
  OverrideFunction* apply_override = nullptr;
  std::optional<Attribution> attribution{};  ///< If set, nothing is timed.
  CounterReader read_counters{};             ///< Empty unless link traffic is counted.
  std::optional<int> group{};                ///< The group of this process, if the job is split.
  bool under_mps = false;                    ///< Processes that share a GPU run side by side.
  Run common{};  ///< What all runs share: the library, labels, settings, and the size of rank 0's group.
};

using RecordSink = std::function<void(const Record&)>;

/// Runs one thread's part of a sweep over launch modes, calls, cycles, sizes and placements. Only the first
/// thread of the job writes to the sink. Returns false, on every thread, if any result was wrong.
bool run_sweep(const SweepPlan& plan, LoopRunner& runner, const RecordSink& sink);

}  // namespace commroof::bench
