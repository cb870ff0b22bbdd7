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

/// Only hypercube has several steps. Before the first, a rank must copy its own share into the output.
int transfer_steps(Collective collective, int ranks);

/// Returns the transfers of one step of a `point_to_point` collective. They must be started as one group.
std::vector<Transfer> transfers_of(const Call& call, const Operation& operation, int ranks, int step);

/// Whether this value of NCCL_ALGO certainly leaves NCCL an algorithm for all-reduce.
bool keeps_all_reduce(std::string_view algorithms);

// These make a dissemination barrier for when it may not, since NCCL_ALGO does not affect sends and receives.
int barrier_steps(int ranks);
std::vector<Transfer> barrier_transfers(const Operation& operation, int ranks, int step);

}  // namespace commroof::bench
