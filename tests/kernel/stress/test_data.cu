// Test data and its expected sums, worked out without any of the all-reduce's own code.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "commroof/all_reduce/ptx.cuh"
#include "kernel/stress/kernels.hpp"

namespace commroof::test {
namespace {

using kernel::Element;

constexpr std::uint32_t kPoison = 0x5a5a5a5a;

__device__ std::uint32_t mix(std::uint32_t seed, std::uint32_t number) {
  std::uint32_t x = (seed * 0x9e3779b9U) ^ number;
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

__device__ float value_of(Element element, std::uint32_t bits) {
  if (element == Element::float16) return __half2float(__half_raw{static_cast<std::uint16_t>(bits)});
  if (element == Element::bfloat16) bits <<= 16;
  float value = 0;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

__device__ std::uint32_t bits_of(Element element, float value) {
  if (element == Element::float16) return __half_raw(__float2half_rn(value)).x;
  if (element == Element::bfloat16) return __nv_bfloat16_raw(__float2bfloat16_rn(value)).x;
  std::uint32_t bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  return bits;
}

/// Half are numbers whose sum depends on the order. The others are any bits, NaNs, infinities and -0.
__device__ std::uint32_t input_bits(Element element, std::uint32_t seed, int rank) {
  const std::uint32_t random = mix(static_cast<std::uint32_t>(rank) + 1, seed);
  const std::uint32_t mask = element == Element::float32 ? ~0U : 0xffffU;
  switch (seed % 8) {
    case 0: return random & mask;
    case 1: return bits_of(element, -0.0F);
    case 2: return random % 4 == 0 ? mask : 0;
    case 3:
      return bits_of(element, value_of(Element::float32, 0x7f800000U | (random % 4 == 0 ? 1U << 31 : 0)));
    default: return bits_of(element, static_cast<float>(static_cast<std::int32_t>(random)) / 1e6F);
  }
}

__device__ std::uint32_t expected_bits(const Sum& sum, std::uint32_t seed, int ranks) {
  float total = value_of(sum.element, input_bits(sum.element, seed, 0));
  for (int rank = 1; rank < ranks; ++rank)
    total += value_of(sum.element, input_bits(sum.element, seed, rank));
  if (!sum.follows) return bits_of(sum.element, total);
  const float each = value_of(sum.element, bits_of(sum.element, total));
  total = each;
  for (int rank = 1; rank < ranks; ++rank) total += each;
  return bits_of(sum.element, total);
}

__device__ void put(Element element, char* buffer, int index, std::uint32_t bits) {
  if (element == Element::float32) {
    reinterpret_cast<std::uint32_t*>(buffer)[index] = bits;
  } else {
    reinterpret_cast<std::uint16_t*>(buffer)[index] = static_cast<std::uint16_t>(bits);
  }
}

__device__ bool holds(Element element, const char* buffer, int index, std::uint32_t bits) {
  if (element == Element::float32) return reinterpret_cast<const std::uint32_t*>(buffer)[index] == bits;
  return reinterpret_cast<const std::uint16_t*>(buffer)[index] == static_cast<std::uint16_t>(bits);
}

/// Calls `visit(index, is_guard, seed)` for this thread's share of the output and its guards.
template <class Visit>
__device__ void for_own_elements(const Sum& sum, std::uint32_t replays, Visit visit) {
  const auto guards = static_cast<int>(sum.guards);
  const auto count = static_cast<int>(sum.count);
  for (int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x) - guards; i < count + guards;
       i += static_cast<int>(gridDim.x * blockDim.x))
    visit(i, i < 0 || i >= count, mix(sum.salt + replays, static_cast<std::uint32_t>(i)));
}

/// Mostly nothing or a few microseconds, and now and then as long as a hundred calls.
__device__ void random_delay(std::uint32_t random) {
  std::int64_t delay_ns = random % 4 == 0 ? (random >> 12) % 5'000 : 0;
  if (random % 2048 == 1) delay_ns = (random >> 12) % 1'000'000;
  const std::int64_t start = kernel::detail::ptx::nanoseconds();
  while (kernel::detail::ptx::nanoseconds() - start < delay_ns) continue;
}

__global__ void check_and_prepare_kernel(const __grid_constant__ Burst done,
                                         const __grid_constant__ Burst next, int rank, int ranks,
                                         StressCounts* counts) {
  const std::uint32_t replays = counts->replays;
  unsigned long long wrong = 0;
  for (int i = 0; i < done.size; ++i) {
    const Sum& sum = done.sums[i];
    for_own_elements(sum, replays, [&](int index, bool is_guard, std::uint32_t seed) {
      if (!holds(sum.element, sum.output, index, is_guard ? kPoison : expected_bits(sum, seed, ranks)))
        ++wrong;
    });
  }
  if (wrong > 0) atomicAdd(&counts->wrong, wrong);
  for (int i = 0; i < next.size; ++i) {
    const Sum& sum = next.sums[i];
    for_own_elements(sum, replays, [&](int index, bool is_guard, std::uint32_t seed) {
      put(sum.element, sum.output, index, kPoison);
      if (!is_guard && !sum.follows) put(sum.element, sum.input, index, input_bits(sum.element, seed, rank));
    });
  }
  if (blockIdx.x > 0 || threadIdx.x > 0) return;
  counts->sums += static_cast<unsigned>(done.size);
  random_delay(mix(next.sums[0].salt + replays, static_cast<std::uint32_t>(~rank)));
}

__global__ void count_replay_kernel(StressCounts* counts) { ++counts->replays; }

}  // namespace

void check_and_prepare(const Burst& done, const Burst& next, int rank, int ranks, StressCounts* counts,
                       cudaStream_t stream) {
  kernel::detail::launch(reinterpret_cast<const void*>(check_and_prepare_kernel), {32, 512}, stream, done,
                         next, rank, ranks, counts);
}

void count_replay(StressCounts* counts, cudaStream_t stream) {
  kernel::detail::launch(reinterpret_cast<const void*>(count_replay_kernel), {1, 1}, stream, counts);
}

void load_test_kernels() {
  cudaFuncAttributes ignored{};
  for (const void* helper : {reinterpret_cast<const void*>(check_and_prepare_kernel),
                             reinterpret_cast<const void*>(count_replay_kernel)})
    kernel::detail::check(cudaFuncGetAttributes(&ignored, helper), "loading a helper");
}

}  // namespace commroof::test
