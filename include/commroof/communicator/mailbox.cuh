// The two ways in which the ranks' kernels talk through their mailboxes: packets, and a barrier.
#pragma once

#include "commroof/all_reduce/elements.cuh"
#include "commroof/all_reduce/layout.hpp"
#include "commroof/all_reduce/ptx.cuh"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

/// Each thread of the largest grid clears its part, as if round `flag` had just ended.
__device__ __forceinline__ void reset(Mailbox& mailbox, unsigned thread, std::uint32_t flag) {
  const std::uint64_t word = ptx::join(0, flag);
  Mailbox::Slot& slot = mailbox.slots[thread / kWarp];
  slot.rounds[thread % kWarp] = flag;
  for (auto& half : slot.packets) {
    for (auto& of_sender : half) of_sender[thread % kWarp] = {word, word};
  }
  if (thread < kMaxBlocks * kMostRanks) {
    Mailbox::BarrierFlags& flags = mailbox.barriers[thread / kMostRanks];
    flags.rounds[thread % kMostRanks] = flag;
    for (auto& side : flags.arrivals) side[thread % kMostRanks] = word;
  }
  if (thread > 0) return;
  mailbox.peer_test = {};
  mailbox.failure = 0;
}

/// A rank that has failed sends nothing more, or a late peer would mistake a later call's data for its own.
__device__ __forceinline__ bool has_failed(const DeviceComm& comm) {
  return ptx::load_relaxed(&comm.own->failure) != 0;
}

__device__ __forceinline__ void fail(const DeviceComm& comm, FailureCause cause, int peer) {
  const auto code = static_cast<std::uint32_t>((cause * kMostRanks) + peer);
  ptx::store_relaxed(&comm.own->failure, code);
  ptx::store_relaxed(comm.failure_on_host, code);
}

class SpinTimeout {
 public:
  /// Call it after each unsuccessful poll. At the deadline it records the failure and returns true.
  template <class Peer>
  __device__ __forceinline__ bool has_expired(const DeviceComm& comm, Peer awaited_peer) {
    constexpr std::uint32_t kPollsPerClockRead = 256;
    if (++polls_ % kPollsPerClockRead != 0) return false;
    const std::int64_t now = ptx::nanoseconds();
    if (since_ == 0) since_ = now;
    if (has_failed(comm)) return true;
    if (now - since_ < comm.deadline_ns) return false;
    fail(comm, kPeerIsMissing, awaited_peer());
    return true;
  }

 private:
  std::uint32_t polls_ = 0;
  std::int64_t since_ = 0;
};

/// Carries LL packets between one thread and the thread with the same index on each peer.
///
/// Why relaxed accesses are enough under the PTX memory model:
/// - Data and flag share one aligned 64-bit word, which is written and read at system scope and so is
///   single-copy atomic. The right flag therefore comes with the right data, and nothing else is published.
/// - Rounds alternate between two packets. A peer overwrites that of round n in round n + 2, which depends
///   on its reading our round n + 1, which depends on our reading its round n. If that read saw the
///   overwrite, dependencies and reads would form a cycle, which the "no thin air" axiom forbids.
/// - The flag counts this thread's own rounds, not calls. So a packet holds round n or n - 2, however sizes
///   change and however often the count wraps.
class LlChannel {
 public:
  __device__ __forceinline__ LlChannel(const DeviceComm& comm, unsigned thread)
      : comm_(comm),
        slot_(&comm.own->slots[thread / kWarp]),
        lane_(thread % kWarp),
        outbox_(static_cast<std::uint32_t>(reinterpret_cast<char*>(&slot_->packets[0][comm.rank][lane_]) -
                                           reinterpret_cast<char*>(comm.own))) {}

  /// Call it only after the previous kernel has ended.
  __device__ __forceinline__ void open() { round_ = slot_->rounds[lane_]; }
  __device__ __forceinline__ void close() { slot_->rounds[lane_] = round_; }

  /// Sends each rank its entry, and replaces it with what that rank sent here. Returns false on a timeout.
  template <int MaxRanks>
  __device__ __forceinline__ bool exchange(Words<2> (&by_rank)[MaxRanks]) {
    const std::uint32_t half = ++round_ % 2;
    const std::uint32_t outbox = outbox_ + (half * static_cast<std::uint32_t>(sizeof(slot_->packets[0])));
    Packet packets[MaxRanks];
#pragma unroll
    for (int rank = 0; rank < MaxRanks; ++rank) {
      packets[rank] = {ptx::join(by_rank[rank].at[0], round_), ptx::join(by_rank[rank].at[1], round_)};
      ptx::store_relaxed_if(
          is_peer(rank), reinterpret_cast<Packet*>(reinterpret_cast<char*>(comm_.mailboxes[rank]) + outbox),
          packets[rank]);
    }
    const Packet* const inbox = &slot_->packets[half][0][lane_];
    for ([[maybe_unused]] SpinTimeout timeout; !poll(inbox, packets);) {
      if (timeout.has_expired(comm_, [&] { return awaited_peer(packets); })) return false;
    }
#pragma unroll
    for (int rank = 0; rank < MaxRanks; ++rank)
      by_rank[rank] = {
          {static_cast<std::uint32_t>(packets[rank].x), static_cast<std::uint32_t>(packets[rank].y)}};
    return true;
  }

 private:
  __device__ __forceinline__ bool is_peer(int rank) const { return (comm_.peers & (1U << rank)) != 0; }
  __device__ __forceinline__ std::uint32_t staleness(const Packet& packet) const {
    return (ptx::high_half(packet.x) ^ round_) | (ptx::high_half(packet.y) ^ round_);
  }

  /// All loads are issued before the first result is used.
  template <int MaxRanks>
  __device__ __forceinline__ bool poll(const Packet* inbox, Packet (&packets)[MaxRanks]) const {
#pragma unroll
    for (int rank = 0; rank < MaxRanks; ++rank)
      ptx::load_relaxed_if(is_peer(rank), inbox + (static_cast<std::size_t>(rank) * kWarp), packets[rank]);
    std::uint32_t stale = 0;
#pragma unroll
    for (const Packet& packet : packets) stale |= staleness(packet);
    return stale == 0;
  }

  template <int MaxRanks>
  __device__ __forceinline__ int awaited_peer(const Packet (&packets)[MaxRanks]) const {
    int awaited = 0;
#pragma unroll
    for (int rank = 0; rank < MaxRanks; ++rank) awaited = staleness(packets[rank]) != 0 ? rank : awaited;
    return awaited;
  }

  const DeviceComm& comm_;
  Mailbox::Slot* slot_;
  unsigned lane_;
  std::uint32_t outbox_;  ///< Where this thread's packets go within any mailbox.
  std::uint32_t round_ = 0;
};

/// Two barriers among the blocks that have the same index on all ranks. Thread r of a block handles rank r.
///
/// What a block did before one is ordered, by the stream or by the block's own barrier, before a release at
/// system scope. A peer's acquire synchronises with that, and its block's barrier carries the order on to its
/// other threads. Causality order is transitive, so plain accesses on both sides do not race.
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
      if (has_passed) announce(kBefore);
      has_passed = has_passed && await(kBefore);
    }
    return ptx::syncthreads_and(has_passed);
  }

  __device__ __forceinline__ void leave() {
    ptx::syncthreads_and(true);
    if (!has_peer()) return;
    announce(kAfter);
    // This store comes after the release, which would otherwise have to wait for it.
    flags_.rounds[peer()] = round_;
    await(kAfter);
  }

 private:
  enum Side : std::uint8_t { kBefore, kAfter };

  __device__ __forceinline__ static int peer() { return static_cast<int>(threadIdx.x); }
  __device__ __forceinline__ bool has_peer() const { return peer() < comm_.ranks && peer() != comm_.rank; }

  __device__ __forceinline__ void announce(Side side) const {
    ptx::store_release(&comm_.mailboxes[peer()]->barriers[blockIdx.x].arrivals[side][comm_.rank],
                       ptx::join(signature_, round_));
  }

  __device__ __forceinline__ bool await(Side side) const {
    const std::uint64_t* const from = &flags_.arrivals[side][peer()];
    std::uint64_t arrival = 0;
    for (SpinTimeout timeout; ptx::high_half(arrival = ptx::load_acquire(from)) != round_;) {
      if (timeout.has_expired(comm_, [] { return peer(); })) return false;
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
// NOLINTEND(modernize-avoid-c-arrays)
