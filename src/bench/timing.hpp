#pragma once

// The ways to time a workload. Every thread makes the same calls and gets the same answers.

#include "bench/loop_runner.hpp"
#include "stats/stopping_rule.hpp"

namespace commroof::bench {

/// How the threads' times are combined. The values are those of nccl-tests' -a.
enum class Average : std::uint8_t { first_rank, mean, fastest, slowest };

/// nccl-tests' method: the mean of a fixed number of operations on the host's clock.
struct FixedCounts {
  int warmups = 1;
  Loop loop{.iterations = 20};
  int graph_launches = 1;
  Average average = Average::mean;
  bool times_iterations = false;  ///< A second pass times each iteration.
};

/// Runs untimed operations, always eagerly.
void warm_up(LoopRunner& runner, Workload workload, int operations);

void time_fixed(LoopRunner& runner, const Workload& workload, const FixedCounts& counts, Point& point);
/// Sets the point's time to the median over batches, each timed on its slowest rank. `guess` is the expected
/// time of one operation, and sizes the first batches.
void time_adaptive(LoopRunner& runner, const Workload& workload, const stats::StoppingRule& rule,
                   Seconds guess, Point& point);

/// Sets the point's time to the median over chains of that length. Under graphs, each chain is one graph.
void time_chain(LoopRunner& runner, const Workload& workload, const stats::StoppingRule& rule, int length,
                Point& point);

/// Returns each operation's time on the slowest rank of each process.
IterationTimes time_iterations(LoopRunner& runner, const Workload& workload, Loop loop, int threads_each);

Tails time_singles(LoopRunner& runner, const Workload& workload, int samples);

/// Times an eager operation on each rank of the job.
std::vector<RankTime> time_by_rank(LoopRunner& runner, Workload workload);

}  // namespace commroof::bench
