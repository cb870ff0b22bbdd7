#pragma once

// Verified calls of our own all-reduce, plain and fused, of random types, sizes and alignments, with random
// delays, started near the flags' wrap. The ranks take the visible GPUs in turn.

#include <cstdint>

namespace commroof::stress {

struct StressRequest {
  int ranks = 2;
  std::uint64_t calls = 0;
  std::uint32_t seed = 1;
};

/// Both print a line for each rank, and return whether every element was right. An error ends the process.
/// Call them before the process has used CUDA.
bool run_as_threads(const StressRequest& request);
bool run_as_processes(const StressRequest& request);

}  // namespace commroof::stress
