// How a kernel gives up, instead of waiting for ever.
#pragma once

#include "commroof/communicator/layout.hpp"
#include "commroof/communicator/ptx.cuh"

namespace commroof::kernel::detail {

/// A rank that has failed sends nothing more, or a late peer would mistake a later call's data for its own.
__device__ __forceinline__ bool has_failed(const DeviceComm& comm) {
  return ptx::load_relaxed(&comm.own->failure) != 0;
}

__device__ __forceinline__ void fail(const DeviceComm& comm, FailureCause cause, int peer) {
  const auto code = static_cast<std::uint32_t>((cause * kMostRanks) + peer);
  ptx::store_relaxed(&comm.own->failure, code);
  ptx::store_relaxed(comm.failure_on_host, code);
}

/// What a kernel that has given up leaves in its outputs. It is NaN in every element type.
inline constexpr std::uint32_t kNotANumber = 0x7fff7fff;

/// The peer that a thread is waiting for, and whether waiting can still help.
struct Awaited {
  int peer;
  bool disagrees = false;
};

class SpinTimeout {
 public:
  /// Call it after each unsuccessful poll. If the wait must end, it records the failure and returns true.
  template <class FindAwaited>
  __device__ __forceinline__ bool has_expired(const DeviceComm& comm, FindAwaited find_awaited) {
    constexpr std::uint32_t kPollsPerClockRead = 256;
    if (++polls_ % kPollsPerClockRead != 0) return false;
    const std::int64_t now = ptx::nanoseconds();
    if (since_ == 0) since_ = now;
    if (has_failed(comm)) return true;
    const Awaited awaited = find_awaited();
    if (!awaited.disagrees && now - since_ < comm.deadline_ns) return false;
    fail(comm, awaited.disagrees ? kPeerDisagrees : kPeerIsMissing, awaited.peer);
    return true;
  }

 private:
  std::uint32_t polls_ = 0;
  std::int64_t since_ = 0;
};

}  // namespace commroof::kernel::detail
