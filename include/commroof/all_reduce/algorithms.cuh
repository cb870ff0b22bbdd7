// The three all-reduce algorithms, as device functions for a one-dimensional grid.
#pragma once

#include "commroof/all_reduce/messages.hpp"
#include "commroof/communicator/barriers.cuh"
#include "commroof/communicator/tiles.cuh"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

using Vector = Words<kVectorBytes / 4>;

/// A thread's parts are kSegmentBytes bytes apart, so that a warp's loads coalesce.
template <int MaxParts>
__device__ __forceinline__ void load_parts(const Message& message, std::uint32_t first, std::uint32_t tile,
                                           Payload (&parts)[MaxParts]) {
  const char* const input = message.input + first;
  const std::uint32_t aligned_end = min(first + tile, message.aligned_bytes);
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kSegmentBytes)
    parts[part] = first + at < aligned_end ? *reinterpret_cast<const Payload*>(input + at) : Payload{};
  if (message.aligned_bytes == message.bytes) return;
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kSegmentBytes) {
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
  for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kSegmentBytes) {
    if (first + at < aligned_end) *reinterpret_cast<Payload*>(output + at) = parts[part];
  }
  if (message.aligned_bytes == message.bytes) return;
#pragma unroll
  for (std::uint32_t part = 0, at = 0; part < MaxParts; ++part, at += kSegmentBytes) {
    if (first + at >= aligned_end && first + at < min(first + tile, message.bytes))
      store_piecewise(output + at, message.bytes - first - at, parts[part]);
  }
}

/// One-shot and two-shot. Each warp sums one tile after the other, and threads do not wait for each other.
template <class T, int MaxRanks, Scheme How>
__device__ __forceinline__ void sum_by_packets(const DeviceComm& comm, const Message& message) {
  using Summer = TileSummer<T, MaxRanks, How>;
  const unsigned thread = (blockIdx.x * blockDim.x) + threadIdx.x;
  const std::uint32_t tile = kSegmentBytes * Summer::parts(comm);
  const std::uint32_t within_tile = thread % kWarp * kPayloadBytes;
  std::uint32_t start = tile * (thread / kWarp);
  Summer summer(comm, thread, message.signature);
  if (start >= message.bytes) return;
  ptx::grid_dependency_wait();
  // If this came sooner, a whole chain of calls would fill the GPU with waiting blocks.
  ptx::launch_dependents();
  Payload parts[Summer::kMaxParts];
  // The loads of the next two lines are in flight at the same time.
  load_parts(message, start + within_tile, tile, parts);
  summer.open();
  // Every thread of a warp runs every round, even without data, so that the warp's packets stay contiguous.
  while (true) {
    summer.sum(parts);
    store_parts(message, start + within_tile, tile, parts);
    start += tile * (gridDim.x * blockDim.x / kWarp);
    if (start >= message.bytes) break;
    load_parts(message, start + within_tile, tile, parts);
  }
  summer.close();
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

/// A block that has given up cannot know what the others wrote, so it fills this rank's whole output.
__device__ __forceinline__ void fill_with_nan(char* output, std::size_t bytes) {
  for (std::size_t at = threadIdx.x * sizeof(Payload); at < bytes; at += blockDim.x * sizeof(Payload))
    store_piecewise(output + at, bytes - at, {{kNotANumber, kNotANumber}});
}

/// Brings the kernel's arguments into the cache while the previous kernel still runs. The result is always
/// true, but the caller must test it, or the compiler would drop the load.
__device__ __forceinline__ bool prefetch_peer_pointers(const void* peer_pointer) {
  return peer_pointer != nullptr;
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
  if (!barriers.enter()) {
    fill_with_nan(message.output[comm.rank], message.bytes);
    return;
  }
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
  if (!barriers.leave()) fill_with_nan(message.output[comm.rank], message.bytes);
}

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
