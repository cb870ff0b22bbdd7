#pragma once

#include "supervisor/bench_job.hpp"

namespace commroof::study {

struct PairPlan {
  Bytes bytes = 0;
  /// In each round every host is paired with another, and all pairs run at once. It is 0 for the GPUs of one
  /// host, which run one pair at a time, since pairs would share PCIe links.
  int rounds = 0;
};

/// Throws InputError unless the layout has at least two hosts, or else two GPUs.
PairPlan plan_pairs(const supervisor::Layout& layout, std::optional<Bytes> bytes, std::optional<int> rounds);

/// Splits a round's run into one for each pair, timed by the pair's slowest rank. Two hosts in one NVLink
/// domain count as one node if `nodes` says so.
std::vector<Run> runs_of_pairs(const Run& round, bool of_hosts, const NodeCounts& nodes = {});

/// Times an all-reduce between pairs of hosts or GPUs. Adds runs and failures to the result.
void run_pairs(const supervisor::JobContext& context, const PairPlan& plan, Result& result);

}  // namespace commroof::study
