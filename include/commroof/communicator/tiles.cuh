// The all-reduce of one warp's tile through packets, on which the plain and the fused kernels are built.
#pragma once

#include <type_traits>

#include "commroof/communicator/packets.cuh"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

__device__ __forceinline__ std::uint32_t min(std::uint32_t one, std::uint32_t other) {
  return one < other ? one : other;
}

template <int Count>
__device__ __forceinline__ void fill(Payload (&payloads)[Count], Payload value) {
#pragma unroll
  for (Payload& payload : payloads) payload = value;
}

/// In one-shot, each rank sends everything to every peer and adds it all up. In two-shot, it first receives
/// one part from every peer, and then sends each the sum of that part.
template <class T, int MaxRanks, Scheme How>
class TileSummer {
 public:
  using Route = std::conditional_t<How == Scheme::one_shot_pair, ToOtherRank, ToEveryRank<MaxRanks>>;
  static constexpr int kMaxParts = How == Scheme::one_shot ? 1 : Route::kPackets;

  __device__ __forceinline__ static unsigned parts(const DeviceComm& comm) {
    return static_cast<unsigned>(How == Scheme::two_shot ? comm.ranks : kMaxParts);
  }

  __device__ __forceinline__ TileSummer(const DeviceComm& comm, unsigned thread, std::uint32_t signature)
      : comm_(comm), channel_(comm, thread, signature) {}

  __device__ __forceinline__ void prefetch() const { channel_.prefetch(); }
  /// Call it only after the previous kernel has ended.
  __device__ __forceinline__ void open() { channel_.open(); }
  __device__ __forceinline__ void close() { channel_.close(); }

  /// Replaces each part with its sum over the ranks, or with NaN once this rank has given up.
  __device__ __forceinline__ void sum(Payload (&parts)[kMaxParts]) {
    if constexpr (How == Scheme::one_shot) {
      Payload by_rank[MaxRanks];
      fill(by_rank, parts[0]);
      channel_.exchange(by_rank);
      parts[0] = sum_of<T>(by_rank, comm_.ranks);
    } else if constexpr (How == Scheme::one_shot_pair) {
      Payload theirs[kMaxParts];
#pragma unroll
      for (int i = 0; i < kMaxParts; ++i) theirs[i] = parts[i];
      channel_.exchange(theirs);
      // The order of two terms does not change their sum.
#pragma unroll
      for (int i = 0; i < kMaxParts; ++i) parts[i] = add<T>(parts[i], theirs[i]);
    } else {
      channel_.exchange(parts);
      fill(parts, sum_of<T>(parts, comm_.ranks));
      channel_.exchange(parts);
    }
    if (channel_.has_given_up()) fill(parts, {{kNotANumber, kNotANumber}});
  }

 private:
  const DeviceComm& comm_;
  PacketChannel<Route> channel_;
};

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
