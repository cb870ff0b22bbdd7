// What the host and the kernels share: each rank's mailbox, and how a kernel finds them all.
#pragma once

#include <array>
#include <initializer_list>

#include "commroof/communicator/plan.hpp"

// Device code cannot call std::array's members unless every user passes nvcc a flag.
// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace commroof::kernel::detail {

/// Why a rank gave up. A failure's code is this times kMostRanks, plus the peer.
enum FailureCause : std::uint8_t { kNoFailure, kPeerIsMissing, kPeerDisagrees };

inline constexpr unsigned kMaxWarps = kMaxBlocks * kMaxThreads / kWarp;
/// A fused call with more segments takes several launches.
inline constexpr unsigned kMaxNormSegments = 1U << 16;

/// What the P2P self-test wrote and read, indexed by peer.
struct PeerTest {
  std::uint32_t received[kMostRanks];
  std::uint32_t fetched[kMostRanks];
};

/// Each rank has one in its own GPU's memory. Peers write to it, and only its owner polls it.
struct Mailbox {
  /// The packets of one warp. Each is a word and a tag, as packets.cuh describes.
  struct alignas(128) Slot {
    std::uint64_t words[2][kMostRanks][kWarp];
    std::uint16_t tags[2][kMostRanks][kWarp];
    std::uint32_t rounds[2][kWarp];  ///< For each of the two routes.
  };
  /// The flags of one block, for the barriers before and after its work.
  struct alignas(128) BarrierFlags {
    std::uint64_t arrivals[2][kMostRanks];
    std::uint32_t rounds[kMostRanks];
  };
  /// Where the warps of this GPU tell each other the sums of squares of a row's segments.
  struct alignas(128) Squares {
    std::uint64_t of_segment[kMaxNormSegments];  ///< A float, and the launch that wrote it.
    std::uint32_t launches[kMaxWarps];           ///< Each warp's copy of the next launch's number.
  };

  PeerTest peer_test;
  std::uint32_t failure;
  BarrierFlags barriers[kMaxBlocks];
  Slot slots[kMaxWarps];
  Squares squares;
};

/// The communicator as one rank's kernels see it.
struct DeviceComm {
  Mailbox* own;
  int rank;
  int ranks;
  std::uint32_t peers;  ///< A bit for each other rank.
  Mailbox* mailboxes[kMostRanks];
  std::int64_t deadline_ns;
  std::uint32_t* failure_on_host;
};

inline bool is_aligned(const void* address, std::size_t to) {
  return reinterpret_cast<std::uintptr_t>(address) % to == 0;
}

inline bool overlap(const void* one, std::size_t bytes, const void* other, std::size_t other_bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(one);
  const auto other_start = reinterpret_cast<std::uintptr_t>(other);
  return start < other_start + other_bytes && other_start < start + bytes;
}

/// A hash of what all ranks must agree on in a call.
inline std::uint32_t signature_of(std::initializer_list<std::size_t> parts) {
  std::uint64_t hash = 0;
  for (const std::size_t part : parts) hash = (hash ^ (hash >> 32) ^ part) * 0x9e3779b97f4a7c15;
  return static_cast<std::uint32_t>(hash >> 32);
}

template <class Address>
DeviceComm make_device_comm(int rank, int ranks, const std::array<Address, kMostRanks>& mailboxes,
                            std::int64_t deadline_ns, std::uint32_t* failure_on_host) {
  DeviceComm comm{nullptr, rank, ranks, ((1U << ranks) - 1) ^ (1U << rank), {}, deadline_ns, failure_on_host};
  for (std::size_t i = 0; i < mailboxes.size(); ++i)
    comm.mailboxes[i] = reinterpret_cast<Mailbox*>(mailboxes[i]);
  comm.own = comm.mailboxes[rank];
  return comm;
}

/// The addresses of the communicator's own kernels, as cudaLaunchKernel takes them.
struct SetupKernels {
  const void* reset;
  const void* peer_test;
};

/// Returns the address of an operation's kernel, or null if the operation has no such kernel.
using KernelFinder = const void* (*)(Element element, Scheme scheme, int ranks);

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
