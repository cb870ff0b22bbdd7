#pragma once

#include <cuda_runtime_api.h>

#include "bench/pattern.hpp"

namespace commroof::backends::cuda {

struct Tally {
  std::uint64_t wrong = 0;
  std::uint64_t first = ~std::uint64_t{0};
};

/// CUDA loads a kernel on first use and may wait for the whole GPU to do so, which deadlocks if another
/// rank's collective is spinning by then.
cudaError_t load_pattern_kernels();

cudaError_t launch_fill(float* data, std::uint64_t count, bench::Pattern pattern, cudaStream_t stream);
/// Adds to a tally in device memory, in which data[0] has the index `offset`.
cudaError_t launch_compare(const float* data, std::uint64_t count, bench::Pattern pattern,
                           std::uint64_t offset, Tally* tally, cudaStream_t stream);

}  // namespace commroof::backends::cuda
