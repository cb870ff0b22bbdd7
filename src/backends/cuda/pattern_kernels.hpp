#pragma once

#include <cuda_runtime_api.h>

#include "bench/pattern.hpp"

namespace commroof::backends::cuda {

struct MismatchCounters {
  std::uint64_t wrong = 0;
  std::uint64_t first = ~std::uint64_t{0};
};

/// Equal parts of device memory, each with the pattern of the next rank.
struct Shares {
  void* data;
  std::uint64_t elements_each;
  std::uint32_t count;
};

/// CUDA loads a kernel on first use and may wait for the whole GPU to do so, which deadlocks if another
/// rank's collective is spinning by then.
cudaError_t load_pattern_kernels();

cudaError_t launch_fill(const Shares& shares, const bench::Pattern& pattern, cudaStream_t stream);
/// Adds to counters in device memory.
cudaError_t launch_compare(const Shares& shares, const bench::Pattern& pattern, MismatchCounters* counters,
                           cudaStream_t stream);
/// Stores the GPU's clock, in nanoseconds.
cudaError_t launch_stamp(std::uint64_t* timestamp, cudaStream_t stream);

}  // namespace commroof::backends::cuda
