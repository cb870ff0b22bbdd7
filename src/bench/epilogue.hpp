#pragma once

// The residual add and the RMSNorm that `--rmsnorm` puts after each all-reduce.

#include "bench/operation.hpp"

namespace commroof::bench {

inline constexpr float kNormEpsilon = 1e-5F;

/// What the epilogue of an operation reads and writes, apart from the operation's own output.
struct Epilogue {
  Region residual;
  Region new_residual;
  Region weight;
  std::uint64_t tokens;
  std::uint64_t hidden_size;
};

/// A message that is smaller than one row is taken for a row of a narrower model.
Epilogue epilogue_of(const Call& call, const Operation& operation);

/// Rounds each size down to whole rows, and leaves out those that then repeat or are empty.
std::vector<Bytes> in_whole_rows(const Call& call, std::vector<Bytes> sizes);

}  // namespace commroof::bench
