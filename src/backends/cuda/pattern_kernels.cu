#include <cuda_runtime.h>
#include <device_launch_parameters.h>

#include <cuda/atomic>

#include "backends/cuda/pattern_kernels.hpp"

namespace commroof::backends::cuda {
namespace {

constexpr unsigned kThreads = 256;
// Independent accesses per thread; with fewer, memory latency sets the pace.
constexpr unsigned kElementsPerThread = 8;
constexpr std::uint64_t kElementsPerBlock = std::uint64_t{kThreads} * kElementsPerThread;

COMMROOF_ANYWHERE unsigned blocks_per_share(const Shares& shares) {
  return static_cast<unsigned>((shares.elements_each + kElementsPerBlock - 1) / kElementsPerBlock);
}

/// Where a thread's elements are.
struct Stretch {
  std::uint32_t share;
  std::uint64_t first;  ///< Within the share.
};

__device__ Stretch own_stretch(const Shares& shares) {
  const unsigned blocks = blocks_per_share(shares);
  const unsigned share = shares.count == 1 ? 0 : blockIdx.x / blocks;
  return {share, ((blockIdx.x - (share * blocks)) * kElementsPerBlock) + threadIdx.x};
}

template <class Bits>
__global__ void fill(Shares shares, bench::Pattern pattern) {
  const auto [share, first] = own_stretch(shares);
  Bits* const data = static_cast<Bits*>(shares.data) + (share * shares.elements_each);
  pattern.rank += share;
  for (std::uint64_t step = 0; step < kElementsPerThread; ++step) {
    const std::uint64_t i = first + (step * kThreads);
    if (i < shares.elements_each) data[i] = pattern.bits_at<Bits>(i);
  }
}

template <class Bits>
__global__ void compare(Shares shares, bench::Pattern pattern, Tally* tally) {
  const auto [share, first] = own_stretch(shares);
  const std::uint64_t start = share * shares.elements_each;
  const Bits* const data = static_cast<const Bits*>(shares.data) + start;
  pattern.rank += share;
  // All loads come first, so that they are under way together.
  Bits found[kElementsPerThread];  // NOLINT(modernize-avoid-c-arrays): std::array is not for device code.
  for (std::uint64_t step = 0; step < kElementsPerThread; ++step) {
    const std::uint64_t i = first + (step * kThreads);
    found[step] = data[i < shares.elements_each ? i : 0];
  }
  Tally mine;
#pragma unroll
  for (std::uint64_t step = 0; step < kElementsPerThread; ++step) {
    const std::uint64_t i = first + (step * kThreads);
    if (i < shares.elements_each && !pattern.accepts(found[step], i) && mine.wrong++ == 0)
      mine.first = start + i;
  }
  if (mine.wrong == 0) return;
  using Counter = ::cuda::atomic_ref<std::uint64_t, ::cuda::thread_scope_device>;
  Counter(tally->wrong).fetch_add(mine.wrong, ::cuda::memory_order_relaxed);
  Counter(tally->first).fetch_min(mine.first, ::cuda::memory_order_relaxed);
}

__global__ void stamp(std::uint64_t* place) {
  std::uint64_t now = 0;
#ifdef __CUDA_ARCH__
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
#endif
  *place = now;
}

template <class... Parameters, class... Arguments>
cudaError_t launch(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, cudaStream_t stream,
                   Arguments... arguments) {
  if (blocks == 0) return cudaSuccess;
  cudaLaunchConfig_t config{};
  config.gridDim = blocks;
  config.blockDim = threads;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

template <class... Kernels>
cudaError_t load(Kernels... kernels) {
  for (const void* kernel : {reinterpret_cast<const void*>(kernels)...}) {
    cudaFuncAttributes attributes{};
    if (const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel); status != cudaSuccess)
      return status;
  }
  return cudaSuccess;
}

template <class... Bits>
cudaError_t load_for() {
  return load(stamp, &fill<Bits>..., &compare<Bits>...);
}

}  // namespace

cudaError_t load_pattern_kernels() {
  return load_for<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>();
}

cudaError_t launch_fill(const Shares& shares, const bench::Pattern& pattern, cudaStream_t stream) {
  return bench::with_bits_type(pattern.format.bytes, [&](auto bits) {
    return launch(fill<decltype(bits)>, blocks_per_share(shares) * shares.count, kThreads, stream, shares,
                  pattern);
  });
}

cudaError_t launch_compare(const Shares& shares, const bench::Pattern& pattern, Tally* tally,
                           cudaStream_t stream) {
  return bench::with_bits_type(pattern.format.bytes, [&](auto bits) {
    return launch(compare<decltype(bits)>, blocks_per_share(shares) * shares.count, kThreads, stream, shares,
                  pattern, tally);
  });
}

cudaError_t launch_stamp(std::uint64_t* place, cudaStream_t stream) {
  return launch(stamp, 1, 1, stream, place);
}

}  // namespace commroof::backends::cuda
