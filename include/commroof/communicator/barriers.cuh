// How the ranks' blocks wait for each other around direct accesses to their buffers.
#pragma once

#include "commroof/communicator/timeout.cuh"

namespace commroof::kernel::detail {

/// Two barriers among the blocks that have the same index on all ranks. Thread r of a block handles rank r.
///
/// The first one publishes only the work of earlier kernels, which has reached memory when they ended. So it
/// arrives without a fence, as NCCL's symmetric kernels do. Before the second, the block's own barrier orders
/// its accesses before a release at system scope. A peer's acquire synchronises with that, and its block's
/// barrier carries the order on to its other threads. So plain accesses on both sides do not race.
class BlockBarriers {
 public:
  __device__ __forceinline__ BlockBarriers(const DeviceComm& comm, std::uint32_t signature)
      : comm_(comm), flags_(comm.own->barriers[blockIdx.x]), signature_(signature) {}

  /// Returns false if the block gave up, or if the signatures differ.
  __device__ __forceinline__ bool enter() {
    bool has_passed = true;
    if (has_peer()) {
      round_ = flags_.rounds[peer()] + 1;
      has_passed = !has_failed(comm_);
      ptx::store_relaxed_if(has_passed, outbox(kBefore), ptx::join(signature_, round_));
      has_passed = has_passed && await(kBefore);
    }
    return ptx::syncthreads_and(has_passed);
  }

  /// Returns false if the block gave up.
  __device__ __forceinline__ bool leave() {
    ptx::syncthreads_and(true);
    bool has_passed = true;
    if (has_peer()) {
      ptx::store_release(outbox(kAfter), ptx::join(signature_, round_));
      // This store comes after the release, which would otherwise have to wait for it.
      flags_.rounds[peer()] = round_;
      has_passed = await(kAfter);
    }
    return ptx::syncthreads_and(has_passed);
  }

 private:
  enum Side : std::uint8_t { kBefore, kAfter };

  __device__ __forceinline__ static int peer() { return static_cast<int>(threadIdx.x); }
  __device__ __forceinline__ bool has_peer() const { return peer() < comm_.ranks && peer() != comm_.rank; }

  __device__ __forceinline__ std::uint64_t* outbox(Side side) const {
    return &comm_.mailboxes[peer()]->barriers[blockIdx.x].arrivals[side][comm_.rank];
  }

  __device__ __forceinline__ bool await(Side side) const {
    const std::uint64_t* const from = &flags_.arrivals[side][peer()];
    std::uint64_t arrival = 0;
    for (SpinTimeout timeout; ptx::high_half(arrival = ptx::load_acquire(from)) != round_;) {
      if (timeout.has_expired(comm_, [] { return Awaited{peer()}; })) return false;
    }
    const bool agrees = static_cast<std::uint32_t>(arrival) == signature_;
    if (!agrees) fail(comm_, kPeerDisagrees, peer());
    return agrees;
  }

  const DeviceComm& comm_;
  Mailbox::BarrierFlags& flags_;
  std::uint32_t signature_;
  std::uint32_t round_ = 0;
};

}  // namespace commroof::kernel::detail
