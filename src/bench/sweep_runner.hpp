#pragma once

#include <functional>
#include <variant>

#include "bench/counting.hpp"
#include "bench/timing.hpp"
#include "protocol/record.hpp"
#include "protocol/trial.hpp"
#include "result/sweep.hpp"

namespace commroof::bench {

/// Runs each workload once, to learn what the library chooses for it.
struct Attribution {
  std::function<Choice()> latest_choice;  ///< Called on rank 0 after each operation.
  bool by_kernel_name = false;            ///< For a library that logs no choices.
};

/// What is measured beside each point's time.
struct Extras {
  int tail_samples = 0;  ///< 0 for no tails.
  Bytes tail_max_bytes = ~Bytes{0};
  Seconds tail_budget{};                     ///< Slow operations get fewer samples.
  std::optional<Bytes> by_rank_max_bytes{};  ///< Ranks are timed apart at the largest size up to this.
  CounterReader read_counters{};             ///< Empty for none.
};

struct SweepPlan {
  std::vector<Launch> launches{};
  std::vector<Call> calls{};
  SizeRange sizes{};
  std::vector<Placement> placements{kPlacements.begin(), kPlacements.end()};
  std::uint64_t skipped_elements = 0;
  int cycles = 1;  ///< Of each call's sweep; 0 for no end.
  int checks = 1;
  int chain = 0;  ///< The dependent operations in a StoppingRule's sample; 0 for independent ones.
  /// If given, `sizes` are swept with independent operations first, and the chains have these. None is
  /// larger.
  std::optional<SizeRange> chain_sizes{};
  std::vector<Trial> trials{};  ///< If given, these are measured in their order, in place of the sizes.
  OverrideFunction* apply_override = nullptr;
  std::variant<FixedCounts, stats::StoppingRule, Attribution> method{};
  Extras extras{};
  /// A sweep ends before the first size at which one operation would take longer than this.
  std::optional<Seconds> longest_operation{};

  int threads_per_process = 1;
  std::optional<int> group{};  ///< This process's, if the job is split.
  Run common{};  ///< What all runs share: the ranks and nodes of rank 0's group, labels and settings.
};

using RecordSink = std::function<void(const Record&)>;

/// One thread's part in a sweep over launches x calls x cycles x sizes x placements. Only the first thread of
/// the job feeds the sink. Returns false, on every thread, if any result was wrong.
bool run_sweep(const SweepPlan& plan, Driver& driver, const RecordSink& sink);

}  // namespace commroof::bench
