// How the ranks' threads send each other data without a fence or a barrier.
#pragma once

#include "commroof/communicator/elements.cuh"
#include "commroof/communicator/timeout.cuh"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

using Payload = Words<kPayloadBytes / 4>;

// A packet carries 8 bytes of data in 10. Its 64-bit word is the data, but for the lowest bit, which holds
// the phase of the round. Its 16-bit tag holds that missing bit, the phase again, and the call's signature.
inline constexpr std::uint32_t kDisplacedBit = 1;
inline constexpr std::uint32_t kTagPhase = 2;
inline constexpr std::uint32_t kTagSignature = 0xfffc;

/// Rounds alternate between two places, and the phase flips each time that a place is used again.
__device__ __forceinline__ std::uint32_t phase_of(std::uint32_t round) { return round / 2 % 2; }
__device__ __forceinline__ std::uint32_t tag_of(std::uint32_t round, std::uint32_t signature) {
  return (signature & kTagSignature) | (round & kTagPhase);
}

/// A route says where each packet of an exchange goes. On this one, packet i goes to rank i.
template <int MaxRanks>
struct ToEveryRank {
  static constexpr int kPackets = MaxRanks;
  static constexpr int kCounter = 0;
  /// A bit for each packet that is sent.
  __device__ static std::uint32_t sent(const DeviceComm& comm) { return comm.peers; }
  __device__ static int peer(const DeviceComm& /*comm*/, int i) { return i; }
  __device__ static int entry_there(const DeviceComm& comm, int /*i*/) { return comm.rank; }
  __device__ static int entry_here(int i) { return i; }
};

/// All packets go to the other of two ranks, through the entries of ranks that do not exist.
struct ToOtherRank {
  static constexpr int kPackets = kPairParts;
  static constexpr int kCounter = 1;
  __device__ static std::uint32_t sent(const DeviceComm& /*comm*/) { return ~0U; }
  __device__ static int peer(const DeviceComm& comm, int /*i*/) { return 1 - comm.rank; }
  __device__ static int entry_there(const DeviceComm& /*comm*/, int i) { return entry_here(i); }
  __device__ static int entry_here(int i) { return 2 + i; }
};

/// Carries packets between one thread and the thread with the same index on each peer.
///
/// Why relaxed accesses are enough under the PTX memory model:
/// - The word and the tag are each aligned, written and read at system scope, and so single-copy atomic. Each
///   holds the phase, so the right phase comes with the right bits, and nothing else is published.
/// - A peer overwrites the packet of round n in round n + 2, which depends on its reading our round n + 1,
///   which depends on our reading its round n. If that read saw the overwrite, dependencies and reads would
///   form a cycle, which the "no thin air" axiom forbids.
/// - The rounds are this thread's own on this route, not calls. So a place holds round n or n - 2, however
///   sizes change and however often the count wraps, and one bit tells the two apart.
template <class Route>
class PacketChannel {
 public:
  static constexpr int kPackets = Route::kPackets;

  /// The addresses are worked out here, while the previous kernel still runs.
  __device__ __forceinline__ PacketChannel(const DeviceComm& comm, unsigned thread, std::uint32_t signature)
      : comm_(comm), signature_(signature) {
    const unsigned warp = thread / kWarp;
    const unsigned lane = thread % kWarp;
#pragma unroll
    for (int i = 0; i < kPackets; ++i) {
      Mailbox::Slot& there = comm.mailboxes[Route::peer(comm, i)]->slots[warp];
      const int entry = Route::entry_there(comm, i);
      outboxes_[i] = {ptx::computed_now(&there.words[0][entry][lane]),
                      ptx::computed_now(&there.tags[0][entry][lane])};
    }
    Mailbox::Slot& here = comm.own->slots[warp];
    inbox_ = {ptx::computed_now(&here.words[0][0][lane]), ptx::computed_now(&here.tags[0][0][lane])};
    counter_ = &here.rounds[Route::kCounter][lane];
  }

  __device__ __forceinline__ void prefetch() const {
    ptx::prefetch_to_l2(counter_);
    ptx::prefetch_to_l2(&comm_.own->failure);
  }

  /// Call it only after the previous kernel has ended.
  __device__ __forceinline__ void open() {
    round_ = *counter_;
    sent_ = has_failed(comm_) ? 0 : Route::sent(comm_);
  }
  __device__ __forceinline__ void close() { *counter_ = round_; }

  /// From then on, an exchange sends nothing and returns what it was given.
  __device__ __forceinline__ bool has_given_up() const { return sent_ == 0; }

  /// Sends each payload along the route, and replaces it with the one that comes back.
  __device__ __forceinline__ void exchange(Payload (&payloads)[kPackets]) {
    ++round_;
    Packet packets[kPackets];
#pragma unroll
    for (int i = 0; i < kPackets; ++i) packets[i] = pack(payloads[i]);
    send(packets);
    for ([[maybe_unused]] SpinTimeout timeout; !poll(packets);) {
      if (!timeout.has_expired(comm_, [&] { return awaited(packets); })) continue;
      sent_ = 0;
      break;
    }
#pragma unroll
    for (int i = 0; i < kPackets; ++i) payloads[i] = unpack(packets[i]);
  }

 private:
  static constexpr std::size_t kPlaceStride = std::size_t{kMostRanks} * kWarp;

  struct Packet {
    std::uint64_t word;
    std::uint32_t tag;
  };

  struct Address {
    std::uint64_t* word;
    std::uint16_t* tag;
  };

  __device__ __forceinline__ bool is_sent(int i) const { return (sent_ & (1U << i)) != 0; }

  /// Words and tags have loops of their own, since two accesses in a row under one predicate become a branch.
  __device__ __forceinline__ void send(const Packet (&packets)[kPackets]) const {
    const std::size_t place = round_ % 2 * kPlaceStride;
#pragma unroll
    for (int i = 0; i < kPackets; ++i)
      ptx::store_relaxed_if(is_sent(i), outboxes_[i].word + place, packets[i].word);
#pragma unroll
    for (int i = 0; i < kPackets; ++i)
      ptx::store_relaxed_if(is_sent(i), outboxes_[i].tag + place, packets[i].tag);
  }

  /// Returns `bits` with the displaced bit of `from`.
  __device__ __forceinline__ static std::uint32_t splice(std::uint32_t bits, std::uint32_t from) {
    return (bits & ~kDisplacedBit) | (from & kDisplacedBit);
  }
  __device__ __forceinline__ Packet pack(Payload data) const {
    return {ptx::join(splice(data.at[0], phase_of(round_)), data.at[1]),
            splice(tag_of(round_, signature_), data.at[0])};
  }
  __device__ __forceinline__ static Payload unpack(const Packet& packet) {
    return {{splice(static_cast<std::uint32_t>(packet.word), packet.tag), ptx::high_half(packet.word)}};
  }

  /// Returns 0 for a packet of this round and call.
  __device__ __forceinline__ std::uint32_t staleness(const Packet& packet) const {
    return splice(packet.tag ^ tag_of(round_, signature_),
                  static_cast<std::uint32_t>(packet.word) ^ phase_of(round_));
  }

  /// All loads are issued before the first result is used.
  __device__ __forceinline__ bool poll(Packet (&packets)[kPackets]) const {
    const std::size_t place = round_ % 2 * kPlaceStride;
    const auto entry = [](int i) { return static_cast<std::size_t>(Route::entry_here(i)) * kWarp; };
#pragma unroll
    for (int i = 0; i < kPackets; ++i)
      ptx::load_relaxed_if(is_sent(i), inbox_.word + place + entry(i), packets[i].word);
#pragma unroll
    for (int i = 0; i < kPackets; ++i)
      ptx::load_relaxed_if(is_sent(i), inbox_.tag + place + entry(i), packets[i].tag);
    std::uint32_t stale_words = 0;
    std::uint32_t stale_tags = 0;
#pragma unroll
    for (const Packet& packet : packets) {
      stale_words |= static_cast<std::uint32_t>(packet.word) ^ phase_of(round_);
      stale_tags |= packet.tag ^ tag_of(round_, signature_);
    }
    return splice(stale_tags, stale_words) == 0;
  }

  /// A tag with this round's phase and another signature shows that the peer makes another call.
  __device__ __forceinline__ Awaited awaited(const Packet (&packets)[kPackets]) const {
    Awaited found{0};
#pragma unroll
    for (int i = 0; i < kPackets; ++i) {
      const std::uint32_t stale = staleness(packets[i]);
      if (stale != 0 && !found.disagrees) found = {Route::peer(comm_, i), (stale & ~kTagSignature) == 0};
    }
    return found;
  }

  const DeviceComm& comm_;
  std::uint32_t signature_;
  Address outboxes_[kPackets];
  Address inbox_;
  std::uint32_t* counter_;
  std::uint32_t round_ = 0;
  std::uint32_t sent_ = 0;
};

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
