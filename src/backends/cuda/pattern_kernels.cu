#include <cuda_runtime.h>
#include <device_launch_parameters.h>

#include <algorithm>
#include <cuda/atomic>

#include "backends/cuda/pattern_kernels.hpp"

namespace commroof::backends::cuda {
namespace {

constexpr unsigned kThreads = 256;
// Independent accesses per thread; with fewer, memory latency sets the pace.
constexpr unsigned kElementsPerThread = 8;
constexpr std::uint64_t kElementsPerBlock = std::uint64_t{kThreads} * kElementsPerThread;

__device__ std::uint64_t element_index(unsigned step) {
  return (blockIdx.x * kElementsPerBlock) + (std::uint64_t{step} * kThreads) + threadIdx.x;
}

__global__ void fill(float* data, std::uint64_t count, bench::Pattern pattern) {
  for (unsigned step = 0; step < kElementsPerThread; ++step) {
    const std::uint64_t i = element_index(step);
    if (i < count) data[i] = pattern.at(i);
  }
}

__global__ void compare(const float* __restrict__ data, std::uint64_t count, bench::Pattern pattern,
                        std::uint64_t offset, Tally* tally) {
  Tally mine;
  for (unsigned step = 0; step < kElementsPerThread; ++step) {
    const std::uint64_t i = element_index(step);
    const std::uint64_t inside = i < count ? i : 0;  // An unconditional load can be issued early.
    if (data[inside] != pattern.at(i) && i < count && mine.wrong++ == 0) mine.first = offset + i;
  }
  if (mine.wrong == 0) return;
  using Counter = ::cuda::atomic_ref<std::uint64_t, ::cuda::thread_scope_device>;
  Counter(tally->wrong).fetch_add(mine.wrong, ::cuda::memory_order_relaxed);
  Counter(tally->first).fetch_min(mine.first, ::cuda::memory_order_relaxed);
}

template <class... Parameters, class... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), std::uint64_t count, cudaStream_t stream,
                   Arguments... arguments) {
  if (count == 0) return cudaSuccess;
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>((count + kElementsPerBlock - 1) / kElementsPerBlock);
  config.blockDim = kThreads;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

}  // namespace

cudaError_t load_pattern_kernels() {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(fill));
  return status != cudaSuccess ? status
                               : cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(compare));
}

cudaError_t launch_fill(float* data, std::uint64_t count, bench::Pattern pattern, cudaStream_t stream) {
  return launch(fill, count, stream, data, count, pattern);
}

cudaError_t launch_compare(const float* data, std::uint64_t count, bench::Pattern pattern,
                           std::uint64_t offset, Tally* tally, cudaStream_t stream) {
  return launch(compare, count, stream, data, count, pattern, offset, tally);
}

}  // namespace commroof::backends::cuda
