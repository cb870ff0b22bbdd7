// The instructions that the all-reduce is built from. Accesses are scoped to the whole system, since a peer
// is another GPU.
// The include guard has a name so that tests can replace these functions with CPU versions.
#ifndef COMMROOF_ALL_REDUCE_PTX_CUH
#define COMMROOF_ALL_REDUCE_PTX_CUH

#include <cuda_runtime.h>
#include <device_launch_parameters.h>

#include <cstdint>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "commroof's all-reduce needs sm_80 or later: pass nvcc -arch, or set CUDA_ARCHITECTURES."
#endif

// NOLINTBEGIN(readability-non-const-parameter): it does not read PTX.
namespace commroof::kernel::detail::ptx {

__device__ __forceinline__ std::uint32_t load_relaxed(const std::uint32_t* from) {
  std::uint32_t value;
  asm volatile("ld.relaxed.sys.global.b32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
  return value;
}

__device__ __forceinline__ void store_relaxed(std::uint32_t* to, std::uint32_t value) {
  asm volatile("st.relaxed.sys.global.b32 [%0], %1;" ::"l"(to), "r"(value) : "memory");
}

/// These make two 64-bit accesses, each atomic by itself. A predicate costs less than the branch of an `if`.
__device__ __forceinline__ void load_relaxed_if(bool wanted, const ulonglong2* from, ulonglong2& value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0; @p ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2]; }"
               : "+l"(value.x), "+l"(value.y)
               : "l"(from), "r"(static_cast<int>(wanted))
               : "memory");
}

__device__ __forceinline__ void store_relaxed_if(bool wanted, ulonglong2* to, ulonglong2 value) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %3, 0; @p st.relaxed.sys.global.v2.b64 [%0], {%1, %2}; }" ::"l"(to),
      "l"(value.x), "l"(value.y), "r"(static_cast<int>(wanted))
      : "memory");
}

__device__ __forceinline__ std::uint64_t join(std::uint32_t low, std::uint32_t high) {
  std::uint64_t both;
  asm("mov.b64 %0, {%1, %2};" : "=l"(both) : "r"(low), "r"(high));
  return both;
}

__device__ __forceinline__ std::uint32_t high_half(std::uint64_t both) {
  std::uint32_t high;
  asm("mov.b64 {_, %0}, %1;" : "=r"(high) : "l"(both));
  return high;
}

__device__ __forceinline__ std::uint64_t load_acquire(const std::uint64_t* from) {
  std::uint64_t value;
  asm volatile("ld.acquire.sys.global.b64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

__device__ __forceinline__ void store_release(std::uint64_t* to, std::uint64_t value) {
  asm volatile("st.release.sys.global.b64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

__device__ __forceinline__ std::int64_t nanoseconds() {
  std::int64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// A barrier of the block's threads, which tells whether all voted true.
__device__ __forceinline__ bool syncthreads_and(bool vote) {
  int all;
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; barrier.red.and.pred p, 0, p; selp.b32 %0, 1, 0, p; }"
               : "=r"(all)
               : "r"(static_cast<int>(vote))
               : "memory");
  return all != 0;
}

/// With programmatic dependent launch (sm_90), a kernel may start before the previous one has ended. This
/// waits for that kernel's results.
__device__ __forceinline__ void grid_dependency_wait() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ __forceinline__ void launch_dependents() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace commroof::kernel::detail::ptx
// NOLINTEND(readability-non-const-parameter)

#endif
