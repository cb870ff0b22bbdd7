// Elements travel as 32-bit words. This loads, stores and adds them.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "commroof/communicator/plan.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

template <int Count>
struct alignas(4 * Count) Words {
  std::uint32_t at[Count];
};

template <class To, class From>
__device__ __forceinline__ To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(To));
  return to;
}

/// How a word of elements becomes floats, and back.
template <class T>
struct ElementTraits;

template <>
struct ElementTraits<float> {
  static constexpr Element kElement = Element::float32;
  static __device__ float2 widen(std::uint32_t word) { return {bits_as<float>(word), 0}; }
  static __device__ std::uint32_t narrow(float2 sum) { return bits_as<std::uint32_t>(sum.x); }
  static __device__ std::uint32_t add(std::uint32_t one, std::uint32_t other) {
    return bits_as<std::uint32_t>(bits_as<float>(one) + bits_as<float>(other));
  }
};

template <>
struct ElementTraits<__half> {
  static constexpr Element kElement = Element::float16;
  static __device__ float2 widen(std::uint32_t word) { return __half22float2(bits_as<__half2>(word)); }
  static __device__ std::uint32_t narrow(float2 sum) {
    return bits_as<std::uint32_t>(__float22half2_rn(sum));
  }
  static __device__ std::uint32_t add(std::uint32_t one, std::uint32_t other) {
    return bits_as<std::uint32_t>(__hadd2(bits_as<__half2>(one), bits_as<__half2>(other)));
  }
};

template <>
struct ElementTraits<__nv_bfloat16> {
  static constexpr Element kElement = Element::bfloat16;
  static __device__ float2 widen(std::uint32_t word) {
    return {bits_as<float>(word << 16), bits_as<float>(word & 0xffff0000U)};
  }
  static __device__ std::uint32_t narrow(float2 sum) {
    return bits_as<std::uint32_t>(__float22bfloat162_rn(sum));
  }
  static __device__ std::uint32_t add(std::uint32_t one, std::uint32_t other) {
    return bits_as<std::uint32_t>(__hadd2(bits_as<__nv_bfloat162>(one), bits_as<__nv_bfloat162>(other)));
  }
};

/// Every algorithm adds here, in float and in rank order, so the bits depend on nothing but the inputs.
/// It starts from rank 0's value and not from 0, which would turn a sum of negative zeros positive.
template <class T, int Count, int MaxRanks>
__device__ __forceinline__ Words<Count> sum_of(const Words<Count> (&by_rank)[MaxRanks], int ranks) {
  Words<Count> result;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    float2 sum = ElementTraits<T>::widen(by_rank[0].at[i]);
#pragma unroll
    for (int rank = 1; rank < MaxRanks; ++rank) {
      const float2 term = ElementTraits<T>::widen(by_rank[rank].at[i]);
      if (rank < ranks) sum = {sum.x + term.x, sum.y + term.y};
    }
    result.at[i] = ElementTraits<T>::narrow(sum);
  }
  return result;
}

/// Gives the same bits as `sum_of`: a float is wide enough that rounding to it first changes nothing.
template <class T, int Count>
__device__ __forceinline__ Words<Count> add(Words<Count> one, Words<Count> other) {
#pragma unroll
  for (int i = 0; i < Count; ++i) one.at[i] = ElementTraits<T>::add(one.at[i], other.at[i]);
  return one;
}

/// These move up to 8 bytes, two at a time, for the end of a buffer and for unaligned addresses.
__device__ __forceinline__ Words<2> load_piecewise(const char* from, std::size_t bytes_left) {
  std::uint64_t bits = 0;
#pragma unroll 1
  for (unsigned at = 0; at < sizeof(bits) && at < bytes_left; at += 2)
    bits |= std::uint64_t{*reinterpret_cast<const std::uint16_t*>(from + at)} << (8 * at);
  return bits_as<Words<2>>(bits);
}

__device__ __forceinline__ void store_piecewise(char* to, std::size_t bytes_left, Words<2> words) {
  const auto bits = bits_as<std::uint64_t>(words);
#pragma unroll 1
  for (unsigned at = 0; at < sizeof(bits) && at < bytes_left; at += 2)
    *reinterpret_cast<std::uint16_t*>(to + at) = static_cast<std::uint16_t>(bits >> (8 * at));
}

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
