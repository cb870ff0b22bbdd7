#include <cuda_runtime.h>
#include <device_launch_parameters.h>

#include <cuda/atomic>

#include "backends/cuda/pattern_kernels.hpp"

namespace commroof::backends::cuda {
namespace {

constexpr unsigned kThreads = 256;
// Each thread makes this many independent accesses. With fewer, memory latency limits the speed.
constexpr unsigned kElementsPerThread = 8;
constexpr std::uint64_t kElementsPerBlock = std::uint64_t{kThreads} * kElementsPerThread;

COMMROOF_HOST_DEVICE unsigned blocks_per_share(const Shares& shares) {
  return static_cast<unsigned>((shares.elements_each + kElementsPerBlock - 1) / kElementsPerBlock);
}

/// The elements that one thread handles.
struct ThreadRange {
  std::uint32_t share;
  std::uint64_t first;  ///< The index within the share.
  unsigned left;        ///< The elements from there to the share's end, or a block's worth.
};

__device__ ThreadRange thread_range(const Shares& shares) {
  const unsigned blocks = blocks_per_share(shares);
  const unsigned share = shares.count == 1 ? 0 : blockIdx.x / blocks;
  const std::uint64_t first = ((blockIdx.x - (share * blocks)) * kElementsPerBlock) + threadIdx.x;
  const std::uint64_t left = first < shares.elements_each ? shares.elements_each - first : 0;
  return {share, first, static_cast<unsigned>(left < kElementsPerBlock ? left : kElementsPerBlock)};
}

/// Calls the body with the kind of the common patterns as compile-time constants. Branching on it for each
/// element would take longer than the memory accesses.
template <class Body>
__device__ __forceinline__ void specialised(bench::Pattern pattern, Body body) {
  const auto as = [&](bool is_reduced, std::uint32_t rank) {
    pattern.is_reduced = is_reduced;
    pattern.reduction = Reduction::sum;
    pattern.rank = rank;
    return pattern;
  };
  if (!pattern.is_reduced) return body(as(false, pattern.rank));
  if (pattern.reduction != Reduction::sum) return body(pattern);
  if (pattern.rank == bench::Pattern::kAllRanks) return body(as(true, bench::Pattern::kAllRanks));
  body(as(true, pattern.rank));
}

template <class Bits>
__global__ void fill(Shares shares, bench::Pattern pattern) {
  const ThreadRange own = thread_range(shares);
  Bits* const data = static_cast<Bits*>(shares.data) + (own.share * shares.elements_each) + own.first;
  pattern.rank += own.share;
  specialised(pattern, [&](const bench::Pattern& known) {
#pragma unroll
    for (unsigned offset = 0; offset < kElementsPerBlock; offset += kThreads) {
      if (offset < own.left) data[offset] = known.bits_at<Bits>(own.first + offset);
    }
  });
}

template <class Bits>
__global__ void compare(Shares shares, bench::Pattern pattern, MismatchCounters* counters) {
  const ThreadRange own = thread_range(shares);
  const std::uint64_t start = (own.share * shares.elements_each) + own.first;
  const Bits* const data = static_cast<const Bits*>(shares.data) + start;
  pattern.rank += own.share;
  // All loads come first, so that they are in flight at the same time.
  Bits found[kElementsPerThread]{};  // NOLINT(modernize-avoid-c-arrays): std::array is not for device code.
#pragma unroll
  for (unsigned offset = 0; offset < kElementsPerBlock; offset += kThreads) {
    if (offset < own.left) found[offset / kThreads] = data[offset];
  }
  MismatchCounters mine;
  specialised(pattern, [&](const bench::Pattern& known) {
#pragma unroll
    for (unsigned offset = 0; offset < kElementsPerBlock; offset += kThreads) {
      // NOLINTNEXTLINE(modernize-avoid-c-arrays): the capture of the array above.
      if (offset < own.left && !known.accepts(found[offset / kThreads], own.first + offset) &&
          mine.wrong++ == 0)
        mine.first = start + offset;
    }
  });
  if (mine.wrong == 0) return;
  using Counter = ::cuda::atomic_ref<std::uint64_t, ::cuda::thread_scope_device>;
  Counter(counters->wrong).fetch_add(mine.wrong, ::cuda::memory_order_relaxed);
  Counter(counters->first).fetch_min(mine.first, ::cuda::memory_order_relaxed);
}

__global__ void stamp(std::uint64_t* timestamp) {
  std::uint64_t now = 0;
#ifdef __CUDA_ARCH__
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
#endif
  *timestamp = now;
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

cudaError_t launch_compare(const Shares& shares, const bench::Pattern& pattern, MismatchCounters* counters,
                           cudaStream_t stream) {
  return bench::with_bits_type(pattern.format.bytes, [&](auto bits) {
    return launch(compare<decltype(bits)>, blocks_per_share(shares) * shares.count, kThreads, stream, shares,
                  pattern, counters);
  });
}

cudaError_t launch_stamp(std::uint64_t* timestamp, cudaStream_t stream) {
  return launch(stamp, 1, 1, stream, timestamp);
}

}  // namespace commroof::backends::cuda
