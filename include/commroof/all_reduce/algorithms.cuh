// The three ways to sum, as device functions for a one-dimensional grid.
#pragma once

#include "commroof/all_reduce/mailbox.cuh"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

using Payload = Words<kPayloadBytes / 4>;
using Vector = Words<kVectorBytes / 4>;
inline constexpr std::uint32_t kWarpPayload = kWarp * kPayloadBytes;

__device__ __forceinline__ std::uint32_t lesser(std::uint32_t one, std::uint32_t other) {
  return one < other ? one : other;
}

/// A thread's parts lie a warp's payloads apart.
template <int MostParts>
__device__ __forceinline__ void load_parts(const Message& message, std::uint32_t first, std::uint32_t tile,
                                           Payload (&parts)[MostParts]) {
  const char* const input = message.input + first;
  const std::uint32_t plain_end = lesser(first + tile, message.plain_bytes);
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MostParts; ++part, at += kWarpPayload)
    parts[part] = first + at < plain_end ? *reinterpret_cast<const Payload*>(input + at) : Payload{};
  if (message.plain_bytes == message.bytes) return;
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MostParts; ++part, at += kWarpPayload) {
    if (first + at >= plain_end && first + at < lesser(first + tile, message.bytes))
      parts[part] = load_piecewise(input + at, message.bytes - first - at);
  }
}

template <int MostParts>
__device__ __forceinline__ void store_parts(const Message& message, std::uint32_t first, std::uint32_t tile,
                                            const Payload (&parts)[MostParts]) {
  char* const output = message.output + first;
  const std::uint32_t plain_end = lesser(first + tile, message.plain_bytes);
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MostParts; ++part, at += kWarpPayload) {
    if (first + at < plain_end) *reinterpret_cast<Payload*>(output + at) = parts[part];
  }
  if (message.plain_bytes == message.bytes) return;
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MostParts; ++part, at += kWarpPayload) {
    if (first + at >= plain_end && first + at < lesser(first + tile, message.bytes))
      store_piecewise(output + at, message.bytes - first - at, parts[part]);
  }
}

template <int MostRanks>
__device__ __forceinline__ void repeat(Payload payload, Payload (&by_rank)[MostRanks]) {
#pragma unroll
  for (Payload& entry : by_rank) entry = payload;
}

/// In one shot, each rank sends everything to every peer and adds it all up. In two, it first gets one part
/// from every peer, and then sends each the sum of that part. Threads do not wait for each other.
template <class T, int MostRanks, int Shots>
__device__ __forceinline__ void sum_by_packets(const Team& team, const Message& message) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  const std::uint32_t tile = kWarpPayload * static_cast<std::uint32_t>(Shots == 1 ? 1 : team.ranks);
  const std::uint32_t within_tile = thread % kWarp * kPayloadBytes;
  std::uint32_t start = tile * (thread / kWarp);
  Line line(team, thread);
  // The second test never holds. It brings the peers' addresses into the cache while the previous kernel
  // runs.
  if (start >= message.bytes || team.of[1] == nullptr) return;
  ptx::wait_for_previous_kernel();
  // Only now: any sooner, a whole chain of calls would fill the GPU with waiting blocks.
  ptx::let_next_kernel_start();
  Payload parts[Shots == 1 ? 1 : MostRanks];
  // The three loads of these lines are under way together.
  load_parts(message, start + within_tile, tile, parts);
  line.open();
  if (has_failed(team)) return;
  // A warp's threads all take each round, with data or without, so that its packets stay side by side.
  while (true) {
    if constexpr (Shots == 1) {
      Payload by_rank[MostRanks];
      repeat(parts[0], by_rank);
      if (!line.exchange(by_rank)) return;
      parts[0] = sum_of<T>(by_rank, team.ranks);
    } else {
      if (!line.exchange(parts)) return;
      repeat(sum_of<T>(parts, team.ranks), parts);
      if (!line.exchange(parts)) return;
    }
    store_parts(message, start + within_tile, tile, parts);
    start += tile * (gridDim.x * blockDim.x / kWarp);
    if (start >= message.bytes) break;
    load_parts(message, start + within_tile, tile, parts);
  }
  line.close();
}

inline constexpr std::size_t kWarpVectors = std::size_t{kWarp} * kVectorBytes;

/// Sums `Count` vectors that lie a warp's vectors apart, with all their loads under way together.
template <class T, int MostRanks, unsigned Count>
__device__ __forceinline__ void sum_vectors(const Team& team, const SharedMessage& message, std::size_t at) {
  const int ranks = team.ranks;
  Vector by_rank[Count][MostRanks] = {};
#pragma unroll
  for (int rank = 0; rank < MostRanks; ++rank) {
#pragma unroll
    for (unsigned i = 0; i < Count; ++i) {
      if (rank < ranks)
        by_rank[i][rank] = *reinterpret_cast<const Vector*>(message.input[rank] + at + (i * kWarpVectors));
    }
  }
  Vector sums[Count];
#pragma unroll
  for (unsigned i = 0; i < Count; ++i) sums[i] = sum_of<T>(by_rank[i], ranks);
  // Each rank starts with itself, so that they do not all write to the same one at once.
#pragma unroll
  for (int step = 0; step < MostRanks; ++step) {
    if (step >= ranks) break;
    char* const output = message.output[team.rank + step - (team.rank + step < ranks ? 0 : ranks)] + at;
#pragma unroll
    for (unsigned i = 0; i < Count; ++i) *reinterpret_cast<Vector*>(output + (i * kWarpVectors)) = sums[i];
  }
}

/// For the last bytes, which fill no vector.
template <class T, int MostRanks>
__device__ __forceinline__ void sum_rest(const SharedMessage& message, int ranks, std::size_t at) {
  for (; at < message.bytes; at += sizeof(Payload)) {
    Payload by_rank[MostRanks] = {};
#pragma unroll
    for (int rank = 0; rank < MostRanks; ++rank) {
      if (rank < ranks) by_rank[rank] = load_piecewise(message.input[rank] + at, message.bytes - at);
    }
    const Payload sum = sum_of<T>(by_rank, ranks);
#pragma unroll 1
    for (int rank = 0; rank < ranks; ++rank)
      store_piecewise(message.output[rank] + at, message.bytes - at, sum);
  }
}

/// Two shots without packets: between two barriers, each rank reads its part from every rank's input, and
/// writes the sum to every rank's output. It is safe in place, since one thread does both for an address.
template <class T, int MostRanks>
__device__ __forceinline__ void sum_directly(const Team& team, const SharedMessage& message) {
  constexpr unsigned kAtOnce = MostRanks > 4 ? 2 : 4;
  constexpr std::size_t kTile = kAtOnce * kWarpVectors;
  const auto ranks = static_cast<unsigned>(team.ranks);
  // Neighbouring tiles go to different ranks and then blocks, so that a short message is spread over all.
  const unsigned warp =
      (((threadIdx.x / kWarp * gridDim.x) + blockIdx.x) * ranks) + static_cast<unsigned>(team.rank);
  const unsigned warps = blockDim.x / kWarp * gridDim.x * ranks;
  const unsigned within_warp = threadIdx.x % kWarp * kVectorBytes;

  Barriers barriers(team, message.signature);
  // As with packets, this never holds, and brings the arguments into the cache.
  if (team.of[1] == nullptr || message.input[1] == nullptr || message.output[1] == nullptr) return;
  ptx::wait_for_previous_kernel();
  if (!barriers.enter()) return;
  // Only now that the peers' blocks run too can the next call's not keep them off a shared GPU.
  ptx::let_next_kernel_start();
  const std::size_t tiled = message.bytes / kTile * kTile;
  for (std::size_t start = warp * kTile; start < tiled; start += warps * kTile)
    sum_vectors<T, MostRanks, kAtOnce>(team, message, start + within_warp);
  // What is left is less than a tile, and so less than a vector for each thread.
  const std::size_t at = tiled + ((warps - 1 - warp) * kWarpVectors) + within_warp;
  if (at + kVectorBytes <= message.bytes) {
    sum_vectors<T, MostRanks, 1>(team, message, at);
  } else {
    sum_rest<T, MostRanks>(message, team.ranks, at);
  }
  barriers.leave();
}

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
