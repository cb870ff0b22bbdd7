// The two ways in which the ranks' kernels talk through their mailboxes: packets, and a barrier.
#pragma once

#include "commroof/all_reduce/layout.hpp"
#include "commroof/all_reduce/ptx.cuh"
#include "commroof/all_reduce/words.cuh"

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
  if (thread < kMaxBlocks * kMaxRanks) {
    Mailbox::Gate& gate = mailbox.gates[thread / kMaxRanks];
    gate.rounds[thread % kMaxRanks] = flag;
    for (auto& side : gate.arrivals) side[thread % kMaxRanks] = word;
  }
  if (thread > 0) return;
  mailbox.greetings = {};
  mailbox.failure = 0;
}

/// A rank that has failed sends nothing more: a late peer would take a later call's data for this one's.
__device__ __forceinline__ bool has_failed(const Team& team) {
  return ptx::load_relaxed(&team.own->failure) != 0;
}

__device__ __forceinline__ void fail(const Team& team, Fault fault, int peer) {
  const auto code = static_cast<std::uint32_t>((fault * kMaxRanks) + peer);
  ptx::store_relaxed(&team.own->failure, code);
  ptx::store_relaxed(team.failure_on_host, code);
}

class Patience {
 public:
  /// Called after each poll in vain.
  template <class Peer>
  __device__ __forceinline__ bool runs_out(const Team& team, Peer awaited_peer) {
    constexpr std::uint32_t kPollsPerLook = 256;
    if (++polls_ % kPollsPerLook != 0) return false;
    const std::int64_t now = ptx::nanoseconds();
    if (since_ == 0) since_ = now;
    if (has_failed(team)) return true;
    if (now - since_ < team.deadline_ns) return false;
    fail(team, kPeerIsMissing, awaited_peer());
    return true;
  }

 private:
  std::uint32_t polls_ = 0;
  std::int64_t since_ = 0;
};

/// One thread's line to the thread of the same number on each peer.
///
/// Why relaxed accesses are enough under the PTX memory model:
/// - Data and flag share one aligned 64-bit word, which is written and read at system scope and so is
///   single-copy atomic. The right flag therefore comes with the right data, and nothing else is published.
/// - Rounds alternate between two packets. A peer overwrites that of round n in round n + 2, which depends
///   on its reading our round n + 1, which depends on our reading its round n. If that read saw the
///   overwrite, dependencies and reads would form a cycle, which the "no thin air" axiom forbids.
/// - The flag counts this thread's own rounds, not calls. So a packet holds round n or n - 2, however sizes
///   change and however often the count wraps.
class Line {
 public:
  __device__ __forceinline__ Line(const Team& team, unsigned thread)
      : team_(team),
        slot_(&team.own->slots[thread / kWarp]),
        lane_(thread % kWarp),
        outbox_(static_cast<std::uint32_t>(reinterpret_cast<char*>(&slot_->packets[0][team.rank][lane_]) -
                                           reinterpret_cast<char*>(team.own))) {}

  /// Only once the previous kernel has ended.
  __device__ __forceinline__ void open() { round_ = slot_->rounds[lane_]; }
  __device__ __forceinline__ void close() { slot_->rounds[lane_] = round_; }

  /// Sends each rank its entry, and replaces the entry with what that rank sent here. False if it gave up.
  template <int MostRanks>
  __device__ __forceinline__ bool exchange(Words<2> (&by_rank)[MostRanks]) {
    const std::uint32_t half = ++round_ % 2;
    const std::uint32_t outbox = outbox_ + (half * static_cast<std::uint32_t>(sizeof(slot_->packets[0])));
    Packet packets[MostRanks];
#pragma unroll
    for (int rank = 0; rank < MostRanks; ++rank) {
      packets[rank] = {ptx::join(by_rank[rank].at[0], round_), ptx::join(by_rank[rank].at[1], round_)};
      ptx::store_relaxed_if(is_peer(rank),
                            reinterpret_cast<Packet*>(reinterpret_cast<char*>(team_.of[rank]) + outbox),
                            packets[rank]);
    }
    const Packet* const inbox = &slot_->packets[half][0][lane_];
    for ([[maybe_unused]] Patience patience; !poll(inbox, packets);) {
      if (patience.runs_out(team_, [&] { return awaited_peer(packets); })) return false;
    }
#pragma unroll
    for (int rank = 0; rank < MostRanks; ++rank)
      by_rank[rank] = {
          {static_cast<std::uint32_t>(packets[rank].x), static_cast<std::uint32_t>(packets[rank].y)}};
    return true;
  }

 private:
  __device__ __forceinline__ bool is_peer(int rank) const { return (team_.peers & (1U << rank)) != 0; }
  __device__ __forceinline__ std::uint32_t staleness(const Packet& packet) const {
    return (ptx::high_half(packet.x) ^ round_) | (ptx::high_half(packet.y) ^ round_);
  }

  /// All loads are under way before the first is looked at.
  template <int MostRanks>
  __device__ __forceinline__ bool poll(const Packet* inbox, Packet (&packets)[MostRanks]) const {
#pragma unroll
    for (int rank = 0; rank < MostRanks; ++rank)
      ptx::load_relaxed_if(is_peer(rank), inbox + (static_cast<std::size_t>(rank) * kWarp), packets[rank]);
    std::uint32_t stale = 0;
#pragma unroll
    for (const Packet& packet : packets) stale |= staleness(packet);
    return stale == 0;
  }

  template <int MostRanks>
  __device__ __forceinline__ int awaited_peer(const Packet (&packets)[MostRanks]) const {
    int awaited = 0;
#pragma unroll
    for (int rank = 0; rank < MostRanks; ++rank) awaited = staleness(packets[rank]) != 0 ? rank : awaited;
    return awaited;
  }

  const Team& team_;
  Mailbox::Slot* slot_;
  unsigned lane_;
  std::uint32_t outbox_;  ///< Where this thread's packets go within any mailbox.
  std::uint32_t round_ = 0;
};

/// Two barriers of the blocks of one number on all ranks. Thread r of a block deals with rank r.
///
/// What a block did before one is ordered, by the stream or by the block's own barrier, before a release at
/// system scope. A peer's acquire synchronises with that, and its block's barrier carries the order on to its
/// other threads. Causality order is transitive, so plain accesses on both sides do not race.
class Barriers {
 public:
  __device__ __forceinline__ Barriers(const Team& team, std::uint32_t signature)
      : team_(team), gate_(team.own->gates[blockIdx.x]), signature_(signature) {}

  /// False if the block gave up, or if the signatures differ.
  __device__ __forceinline__ bool enter() {
    bool has_met = true;
    if (has_peer()) {
      round_ = gate_.rounds[peer()] + 1;
      has_met = !has_failed(team_);
      if (has_met) announce(kBefore);
      has_met = has_met && await(kBefore);
    }
    return ptx::all_of_block(has_met);
  }

  __device__ __forceinline__ void leave() {
    ptx::all_of_block(true);
    if (!has_peer()) return;
    announce(kAfter);
    // Only now, or a release would have to wait for this store too.
    gate_.rounds[peer()] = round_;
    await(kAfter);
  }

 private:
  enum Side : std::uint8_t { kBefore, kAfter };

  __device__ __forceinline__ static int peer() { return static_cast<int>(threadIdx.x); }
  __device__ __forceinline__ bool has_peer() const { return peer() < team_.ranks && peer() != team_.rank; }

  __device__ __forceinline__ void announce(Side side) const {
    ptx::store_release(&team_.of[peer()]->gates[blockIdx.x].arrivals[side][team_.rank],
                       ptx::join(signature_, round_));
  }

  __device__ __forceinline__ bool await(Side side) const {
    const std::uint64_t* const from = &gate_.arrivals[side][peer()];
    std::uint64_t arrival = 0;
    for (Patience patience; ptx::high_half(arrival = ptx::load_acquire(from)) != round_;) {
      if (patience.runs_out(team_, [] { return peer(); })) return false;
    }
    const bool agrees = static_cast<std::uint32_t>(arrival) == signature_;
    if (!agrees) fail(team_, kPeerDisagrees, peer());
    return agrees;
  }

  const Team& team_;
  Mailbox::Gate& gate_;
  std::uint32_t signature_;
  std::uint32_t round_ = 0;
};

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
