#pragma once

#include "decode/analysis.hpp"

namespace commroof::decode {

/// `curves` time the all-reduce that the engine runs. The row must already have its prediction, if any.
std::optional<CommCost> comm_cost_of(const DecodeAnalysis& analysis, const DecodeRow& row,
                                     const LatencyCurves& curves);

/// Fills in the row's `tensor_parallel` and `expert_parallel`. The model must have experts.
void compare_with_expert_parallelism(const DecodeQuery& query, const LatencyCurves& curves, DecodeRow& row);

}  // namespace commroof::decode
