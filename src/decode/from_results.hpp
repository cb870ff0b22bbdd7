#pragma once

// What measured results say about a deployment.

#include "decode/analysis.hpp"

namespace commroof::decode {

inline constexpr int kMaxBatch = 65'536;

/// An empty list of batches keeps every level of the serving results. Throws InputError if none is left.
std::vector<ServingCase> observed_cases(const Result& known, const std::vector<int>& batches,
                                        Strings& remarks);
/// Gives null unless real links joined GPUs of one known system.
const hardware::GpuSpec* system_in(const Result& known);
/// Gives the engine that a benchmark names as its backend, or else vLLM.
Engine engine_in(const Result& known);
/// Gives the ids of the faults that `check` finds.
Strings check_findings_in(const Result& known);

}  // namespace commroof::decode
