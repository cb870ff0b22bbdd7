// The instructions that the kernels are built from. Accesses are scoped to the whole system, since a peer
// is another GPU.
// The include guard has a name so that tests can replace these functions with CPU versions.
#ifndef COMMROOF_COMMUNICATOR_PTX_CUH
#define COMMROOF_COMMUNICATOR_PTX_CUH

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

/// A predicate costs less than the branch of an `if`.
__device__ __forceinline__ void load_relaxed_if(bool wanted, const std::uint64_t* from,
                                                std::uint64_t& value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.relaxed.sys.global.b64 %0, [%1]; }"
               : "+l"(value)
               : "l"(from), "r"(static_cast<int>(wanted))
               : "memory");
}

__device__ __forceinline__ void load_relaxed_if(bool wanted, const std::uint16_t* from,
                                                std::uint32_t& value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.relaxed.sys.global.u16 %0, [%1]; }"
               : "+r"(value)
               : "l"(from), "r"(static_cast<int>(wanted))
               : "memory");
}

__device__ __forceinline__ void store_relaxed_if(bool wanted, std::uint64_t* to, std::uint64_t value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p st.relaxed.sys.global.b64 [%0], %1; }" ::"l"(to),
               "l"(value), "r"(static_cast<int>(wanted))
               : "memory");
}

__device__ __forceinline__ void store_relaxed_if(bool wanted, std::uint16_t* to, std::uint32_t value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p st.relaxed.sys.global.u16 [%0], %1; }" ::"l"(to),
               "r"(value), "r"(static_cast<int>(wanted))
               : "memory");
}

/// Keeps the compiler from putting the arithmetic off until the address is used.
template <class T>
__device__ __forceinline__ T* computed_now(T* address) {
  asm volatile("" : "+l"(address));
  return address;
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

/// A hint, which is safe even while the previous kernel still writes there.
__device__ __forceinline__ void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ __forceinline__ std::int64_t nanoseconds() {
  std::int64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// A barrier of the block's threads, which tells whether all voted true. Each warp converges first. A
/// diverged one would take a copy of the barrier, which is legal, but which compute-sanitizer reports as an
/// error.
__device__ __forceinline__ bool syncthreads_and(bool vote) {
  int all;
  asm volatile(
      "{ .reg .pred p; bar.warp.sync -1; setp.ne.b32 p, %1, 0; bar.red.and.pred p, 0, p; selp.b32 %0, 1, 0, "
      "p; }"
      : "=r"(all)
      : "r"(static_cast<int>(vote))
      : "memory");
  return all != 0;
}

/// Returns the value of the lane whose number differs in the bits of `mask`. All lanes must call it.
__device__ __forceinline__ float shuffle_xor(float value, [[maybe_unused]] unsigned mask) {
#ifdef __CUDA_ARCH__
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+f"(value) : "r"(mask));
#endif
  return value;
}

/// The block's array in shared memory.
template <unsigned Count>
__device__ __forceinline__ float* shared_floats() {
  static __shared__ float floats[Count];  // NOLINT(modernize-avoid-c-arrays): see layout.hpp.
  return floats;
}

/// The relative error is below 2^-22.
__device__ __forceinline__ float reciprocal_root(float value) {
#ifdef __CUDA_ARCH__
  asm("rsqrt.approx.f32 %0, %0;" : "+f"(value));
#endif
  return value;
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
