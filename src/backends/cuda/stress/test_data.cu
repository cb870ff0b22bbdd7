// Test data and its expected sums, worked out without any of the all-reduce's own code.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "backends/cuda/stress/test_data.hpp"
#include "commroof/communicator/ptx.cuh"

namespace commroof::stress {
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

/// One NaN spoils a whole row of a fused call, so most such calls have only ordinary numbers.
__device__ std::uint32_t element_seed(const Sum& sum, std::uint32_t replays, int index) {
  const std::uint32_t seed = mix(sum.salt + replays, static_cast<std::uint32_t>(index));
  return sum.hidden > 0 && sum.salt % 16 > 1 ? seed | 4 : seed;
}

/// Calls `visit(index, is_guard, seed)` for this thread's share of the output and its guards.
template <class Visit>
__device__ void for_own_elements(const Sum& sum, std::uint32_t replays, Visit visit) {
  const auto guards = static_cast<int>(sum.guards);
  const auto count = static_cast<int>(sum.count);
  for (int i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x) - guards; i < count + guards;
       i += static_cast<int>(gridDim.x * blockDim.x))
    visit(i, i < 0 || i >= count, element_seed(sum, replays, i));
}

/// The residual is drawn like the input of one more rank, and a weight like that of yet another.
__device__ std::uint32_t residual_bits(const Sum& sum, std::uint32_t seed) {
  return input_bits(sum.element, seed, kernel::kMostRanks);
}
__device__ std::uint32_t weight_bits(const Sum& sum, std::uint32_t seed) {
  return bits_of(sum.element,
                 value_of(sum.element, input_bits(sum.element, seed | 4, kernel::kMostRanks + 1)) / 1000);
}

__device__ std::uint32_t new_residual_bits(const Sum& sum, std::uint32_t seed, int ranks) {
  return bits_of(sum.element, value_of(sum.element, expected_bits(sum, seed, ranks)) +
                                  value_of(sum.element, residual_bits(sum, seed)));
}

/// Whether `found` is the exact value, give or take one rounding to the type and a few to float.
__device__ bool is_near(Element element, float found, double exact) {
  if (exact != exact) return found != found;  // NOLINT(misc-redundant-expression): these test for NaN.
  const bool is_half = element == Element::float16;
  return found == exact || fabs(found - exact) <= (fabs(exact) * (is_half ? 0x1.02p-11 : 0x1.01p-8)) +
                                                      (is_half ? 0x1p-24 : 0x1p-120);
}

/// Each warp takes whole rows, and checks the output against the new residual that the call has left.
__device__ unsigned long long check_norms(const Sum& sum, std::uint32_t replays, StressCounts* counts) {
  const auto at = [&](const char* buffer, std::uint32_t index) {
    return reinterpret_cast<const std::uint16_t*>(buffer)[index];
  };
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  const unsigned lane = thread % 32;
  // Several warps share a long row. Each of them adds up all of its squares.
  const unsigned warps = gridDim.x * blockDim.x / 32;
  const unsigned rows = sum.count / sum.hidden;
  const unsigned sharers = rows < warps ? warps / rows : 1;
  unsigned long long wrong = 0;
  unsigned long long checksum = 0;
  for (unsigned task = thread / 32; task < rows * sharers; task += warps) {
    const std::uint32_t start = task / sharers * sum.hidden;
    const std::uint32_t first = (task % sharers * 32) + lane;
    if (first - lane >= sum.hidden) continue;
    float squares = 0;
#pragma unroll 8
    for (std::uint32_t i = 4 * lane; i < sum.hidden; i += 4 * 32) {
      const std::uint64_t four =
          *reinterpret_cast<const std::uint64_t*>(sum.new_residual + (2 * std::size_t{start + i}));
      for (unsigned shift = 0; shift < 64; shift += 16) {
        const float value = value_of(sum.element, (four >> shift) & 0xffffU);
        squares += value * value;
      }
    }
    for (unsigned mask = 16; mask > 0; mask /= 2) squares += kernel::detail::ptx::shuffle_xor(squares, mask);
    const double root = sqrt((static_cast<double>(squares) / sum.hidden) + Sum::kEpsilon);
    for (std::uint32_t i = first; i < sum.hidden; i += sharers * 32) {
      const float weight =
          value_of(sum.element, weight_bits(sum, element_seed(sum, replays, static_cast<int>(i)))) +
          static_cast<float>(sum.salt % 2);
      const std::uint32_t found = at(sum.output, start + i);
      if (!is_near(sum.element, value_of(sum.element, found),
                   value_of(sum.element, at(sum.new_residual, start + i)) / root * weight))
        ++wrong;
      checksum += mix(start + i, found);
    }
  }
  if (checksum > 0) atomicAdd(&counts->checksum, checksum);
  return wrong;
}

/// Mostly nothing or a few microseconds, and now and then as long as a hundred calls.
__device__ void random_delay(std::uint32_t random) {
  std::int64_t delay_ns = random % 4 == 0 ? (random >> 12) % 5'000 : 0;
  if (random % 2048 == 1) delay_ns = (random >> 12) % 1'000'000;
  const std::int64_t start = kernel::detail::ptx::nanoseconds();
  while (kernel::detail::ptx::nanoseconds() - start < delay_ns) continue;
}

__device__ unsigned long long count_wrong(const Sum& sum, std::uint32_t replays, int ranks,
                                          StressCounts* counts) {
  unsigned long long wrong = sum.hidden > 0 ? check_norms(sum, replays, counts) : 0;
  for_own_elements(sum, replays, [&](int index, bool is_guard, std::uint32_t seed) {
    if (sum.hidden > 0 && !holds(sum.element, sum.new_residual, index,
                                 is_guard ? kPoison : new_residual_bits(sum, seed, ranks)))
      ++wrong;
    if ((sum.hidden == 0 || is_guard) &&
        !holds(sum.element, sum.output, index, is_guard ? kPoison : expected_bits(sum, seed, ranks)))
      ++wrong;
  });
  return wrong;
}

__device__ void prepare(const Sum& sum, std::uint32_t replays, int rank) {
  for_own_elements(sum, replays, [&](int index, bool is_guard, std::uint32_t seed) {
    put(sum.element, sum.output, index, kPoison);
    if (sum.hidden > 0) put(sum.element, sum.new_residual, index, kPoison);
    if (is_guard || sum.follows) return;
    put(sum.element, sum.input, index, input_bits(sum.element, seed, rank));
    if (sum.hidden > 0) put(sum.element, sum.residual, index, residual_bits(sum, seed));
    if (static_cast<std::uint32_t>(index) < sum.hidden)
      put(sum.element, sum.weight, index, weight_bits(sum, seed));
  });
}

__global__ void __launch_bounds__(512, 2)
    check_and_prepare_kernel(const __grid_constant__ Burst done, const __grid_constant__ Burst next, int rank,
                             int ranks, StressCounts* counts) {
  const std::uint32_t replays = counts->replays;
  unsigned long long wrong = 0;
  for (int i = 0; i < done.size; ++i) wrong += count_wrong(done.sums[i], replays, ranks, counts);
  if (wrong > 0) atomicAdd(&counts->wrong, wrong);
  for (int i = 0; i < next.size; ++i) prepare(next.sums[i], replays, rank);
  if (blockIdx.x > 0 || threadIdx.x > 0) return;
  counts->sums += static_cast<unsigned>(done.size);
  for (int i = 0; i < done.size; ++i) counts->fused += done.sums[i].hidden > 0 ? 1 : 0;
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

}  // namespace commroof::stress
