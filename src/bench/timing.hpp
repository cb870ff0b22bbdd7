#pragma once

// The ways to time a workload. Every thread makes the same calls and gets the same answers.

#include "bench/driver.hpp"
#include "stats/stopping_rule.hpp"

namespace commroof::bench {

/// How threads' times are combined, in the order of nccl-tests' -a.
enum class Average : std::uint8_t { first_rank, mean, fastest, slowest };

/// nccl-tests' method: the mean of a fixed number of operations on the host's clock.
struct FixedCounts {
  int warmups = 1;
  Loop loop{.iterations = 20};
  int graph_launches = 1;
  Average average = Average::mean;
  bool times_iterations = false;  ///< In a second pass.
};

/// Untimed, and never under a graph.
void warm_up(Driver& driver, Workload workload, int operations);

// These two fill in a point's times.
void time_fixed(Driver& driver, const Workload& workload, const FixedCounts& counts, Point& point);
/// The median over batches, each as long as its slowest rank took. `guess` sizes the first batches.
void time_adaptive(Driver& driver, const Workload& workload, const stats::StoppingRule& rule, Seconds guess,
                   Point& point);

/// The median over chains of that many operations, each chain one graph under graphs.
void time_chain(Driver& driver, const Workload& workload, const stats::StoppingRule& rule, int length,
                Point& point);

/// Per operation, the slowest rank of each process. A process has that many threads.
IterationTimes time_iterations(Driver& driver, const Workload& workload, Loop loop, int threads_per_process);

Tails time_singles(Driver& driver, const Workload& workload, int samples);

/// Always eager. One for each rank of the job.
std::vector<RankTime> time_by_rank(Driver& driver, Workload workload);

}  // namespace commroof::bench
