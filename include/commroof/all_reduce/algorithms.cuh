// The three all-reduce algorithms, as device functions for a one-dimensional grid.
#pragma once

#include "commroof/all_reduce/mailbox.cuh"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

using Payload = Words<kPayloadBytes / 4>;
using Vector = Words<kVectorBytes / 4>;
inline constexpr std::uint32_t kWarpPayload = kWarp * kPayloadBytes;

__device__ __forceinline__ std::uint32_t min(std::uint32_t one, std::uint32_t other) {
  return one < other ? one : other;
}

/// Brings the kernel's arguments into the cache while the previous kernel still runs. The result is always
/// true, but the caller must test it, or the compiler would drop the load.
__device__ __forceinline__ bool prefetch_peer_pointers(const void* peer_pointer) {
  return peer_pointer != nullptr;
}

/// A thread's parts are kWarpPayload bytes apart, so that a warp's loads coalesce.
template <int MaxParts>
__device__ __forceinline__ void load_parts(const Message& message, std::uint32_t first, std::uint32_t tile,
                                           Payload (&parts)[MaxParts]) {
  const char* const input = message.input + first;
  const std::uint32_t aligned_end = min(first + tile, message.aligned_bytes);
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kWarpPayload)
    parts[part] = first + at < aligned_end ? *reinterpret_cast<const Payload*>(input + at) : Payload{};
  if (message.aligned_bytes == message.bytes) return;
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kWarpPayload) {
    if (first + at >= aligned_end && first + at < min(first + tile, message.bytes))
      parts[part] = load_piecewise(input + at, message.bytes - first - at);
  }
}

template <int MaxParts>
__device__ __forceinline__ void store_parts(const Message& message, std::uint32_t first, std::uint32_t tile,
                                            const Payload (&parts)[MaxParts]) {
  char* const output = message.output + first;
  const std::uint32_t aligned_end = min(first + tile, message.aligned_bytes);
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kWarpPayload) {
    if (first + at < aligned_end) *reinterpret_cast<Payload*>(output + at) = parts[part];
  }
  if (message.aligned_bytes == message.bytes) return;
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kWarpPayload) {
    if (first + at >= aligned_end && first + at < min(first + tile, message.bytes))
      store_piecewise(output + at, message.bytes - first - at, parts[part]);
  }
}

template <int MaxRanks>
__device__ __forceinline__ void broadcast(Payload payload, Payload (&by_rank)[MaxRanks]) {
#pragma unroll
  for (Payload& entry : by_rank) entry = payload;
}

/// In one-shot, each rank sends everything to every peer and adds it all up. In two-shot, it first receives
/// one part from every peer, and then sends each the sum of that part. Threads do not wait for each other.
template <class T, int MaxRanks, int Shots>
__device__ __forceinline__ void sum_by_packets(const DeviceComm& comm, const Message& message) {
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  const std::uint32_t tile = kWarpPayload * static_cast<std::uint32_t>(Shots == 1 ? 1 : comm.ranks);
  const std::uint32_t within_tile = thread % kWarp * kPayloadBytes;
  std::uint32_t start = tile * (thread / kWarp);
  LlChannel channel(comm, thread);
  const bool is_idle = start >= message.bytes;
  const bool is_prefetched = prefetch_peer_pointers(comm.mailboxes[1]);
  if (is_idle || !is_prefetched) return;
  ptx::grid_dependency_wait();
  // If this came sooner, a whole chain of calls would fill the GPU with waiting blocks.
  ptx::launch_dependents();
  Payload parts[Shots == 1 ? 1 : MaxRanks];
  // The loads of the next three lines are in flight at the same time.
  load_parts(message, start + within_tile, tile, parts);
  channel.open();
  if (has_failed(comm)) return;
  // Every thread of a warp runs every round, even without data, so that the warp's packets stay contiguous.
  while (true) {
    if constexpr (Shots == 1) {
      Payload by_rank[MaxRanks];
      broadcast(parts[0], by_rank);
      if (!channel.exchange(by_rank)) return;
      parts[0] = sum_of<T>(by_rank, comm.ranks);
    } else {
      if (!channel.exchange(parts)) return;
      broadcast(sum_of<T>(parts, comm.ranks), parts);
      if (!channel.exchange(parts)) return;
    }
    store_parts(message, start + within_tile, tile, parts);
    start += tile * (gridDim.x * blockDim.x / kWarp);
    if (start >= message.bytes) break;
    load_parts(message, start + within_tile, tile, parts);
  }
  channel.close();
}

inline constexpr std::size_t kWarpVectors = std::size_t{kWarp} * kVectorBytes;

/// Sums `Count` vectors that are kWarpVectors bytes apart, with all their loads in flight at the same time.
template <class T, int MaxRanks, unsigned Count>
__device__ __forceinline__ void sum_vectors(const DeviceComm& comm, const DirectMessage& message,
                                            std::size_t at) {
  const int ranks = comm.ranks;
  Vector by_rank[Count][MaxRanks] = {};
#pragma unroll
  for (int rank = 0; rank < MaxRanks; ++rank) {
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
  for (int step = 0; step < MaxRanks; ++step) {
    if (step >= ranks) break;
    char* const output = message.output[comm.rank + step - (comm.rank + step < ranks ? 0 : ranks)] + at;
#pragma unroll
    for (unsigned i = 0; i < Count; ++i) *reinterpret_cast<Vector*>(output + (i * kWarpVectors)) = sums[i];
  }
}

/// Sums the last bytes of a message, which do not fill a vector.
template <class T, int MaxRanks>
__device__ __forceinline__ void sum_rest(const DirectMessage& message, int ranks, std::size_t at) {
  for (; at < message.bytes; at += sizeof(Payload)) {
    Payload by_rank[MaxRanks] = {};
#pragma unroll
    for (int rank = 0; rank < MaxRanks; ++rank) {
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
template <class T, int MaxRanks>
__device__ __forceinline__ void sum_directly(const DeviceComm& comm, const DirectMessage& message) {
  constexpr unsigned kUnroll = MaxRanks > 4 ? 2 : 4;
  constexpr std::size_t kTile = kUnroll * kWarpVectors;
  const auto ranks = static_cast<unsigned>(comm.ranks);
  // Neighbouring tiles go to different ranks and then blocks, so that a short message is spread over all.
  const unsigned warp =
      (((threadIdx.x / kWarp * gridDim.x) + blockIdx.x) * ranks) + static_cast<unsigned>(comm.rank);
  const unsigned warps = blockDim.x / kWarp * gridDim.x * ranks;
  const unsigned within_warp = threadIdx.x % kWarp * kVectorBytes;

  BlockBarriers barriers(comm, message.signature);
  if (!prefetch_peer_pointers(comm.mailboxes[1]) || !prefetch_peer_pointers(message.input[1]) ||
      !prefetch_peer_pointers(message.output[1]))
    return;
  ptx::grid_dependency_wait();
  if (!barriers.enter()) return;
  // The peers' blocks are running by now, so the next call's blocks cannot keep them off a shared GPU.
  ptx::launch_dependents();
  const std::size_t tiled = message.bytes / kTile * kTile;
  for (std::size_t start = warp * kTile; start < tiled; start += warps * kTile)
    sum_vectors<T, MaxRanks, kUnroll>(comm, message, start + within_warp);
  // What is left is less than a tile, and so less than a vector for each thread.
  const std::size_t at = tiled + ((warps - 1 - warp) * kWarpVectors) + within_warp;
  if (at + kVectorBytes <= message.bytes) {
    sum_vectors<T, MaxRanks, 1>(comm, message, at);
  } else {
    sum_rest<T, MaxRanks>(message, comm.ranks, at);
  }
  barriers.leave();
}

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
