#pragma once

// What measured results say about a deployment.

#include "decode/answer.hpp"

namespace commroof::decode {

inline constexpr int kLargestBatch = 65'536;

/// From the serving results, at these batches or at all. Throws InputError if that leaves none.
std::vector<Case> observed_cases(const Result& known, const std::vector<int>& batches, Strings& remarks);
/// Null unless real links joined GPUs of one known kind.
const System* system_in(const Result& known);
/// The one that a benchmark names as its backend, or else vLLM.
Engine engine_in(const Result& known);
/// What `check` finds wrong with the results.
Strings doubts_about(const Result& known);

}  // namespace commroof::decode
