#pragma once

// Collectives as sends and receives, for a library that has no call of its own for them.

#include <vector>

#include "bench/operation.hpp"

namespace commroof::bench {

struct Transfer {
  bool sends;
  int peer;
  Region region;
};

/// Hypercube takes several steps, and starts with a rank's own share in its place in the output.
int transfer_steps(Collective collective, int ranks);

/// The transfers of one step, which must be started together. For collectives that are `point_to_point`.
std::vector<Transfer> transfers_of(const Call& call, const Operation& operation, int ranks, int step);

/// Whether NCCL still has an algorithm for all-reduce, for certain, under this value of NCCL_ALGO.
bool keeps_all_reduce(std::string_view algorithms);

// A dissemination barrier, for when it may have none: NCCL_ALGO does not govern sends and receives.
int barrier_steps(int ranks);
std::vector<Transfer> barrier_transfers(const Operation& operation, int ranks, int step);

}  // namespace commroof::bench
