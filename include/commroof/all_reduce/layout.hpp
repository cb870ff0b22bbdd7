// What the host and the kernels share: each rank's mailbox, and the kernels' arguments.
#pragma once

#include <vector_types.h>

#include <array>

#include "commroof/all_reduce/plan.hpp"

// Device code cannot call std::array's members unless every user passes nvcc a flag.
// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace commroof::kernel::detail {

/// Two 64-bit words, each with 32 bits of data and a 32-bit flag, as in NCCL's LL protocol.
using Packet = ulonglong2;

/// Why a rank gave up. A failure's code is this times kMostRanks, plus the peer.
enum FailureCause : std::uint8_t { kNoFailure, kPeerIsMissing, kPeerDisagrees };

/// What the P2P self-test wrote and read, indexed by peer.
struct PeerTest {
  std::uint32_t received[kMostRanks];
  std::uint32_t fetched[kMostRanks];
};

/// Each rank has one in its own GPU's memory. Peers write to it, and only its owner polls it.
struct Mailbox {
  /// The packets of one warp.
  struct alignas(128) Slot {
    Packet packets[2][kMostRanks][kWarp];
    std::uint32_t rounds[kWarp];
  };
  /// The flags of one block, for the barriers before and after its work.
  struct alignas(128) BarrierFlags {
    std::uint64_t arrivals[2][kMostRanks];
    std::uint32_t rounds[kMostRanks];
  };

  PeerTest peer_test;
  std::uint32_t failure;
  BarrierFlags barriers[kMaxBlocks];
  Slot slots[kMaxBlocks * kMaxThreads / kWarp];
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

/// One rank's buffers.
struct Message {
  const char* input;
  char* output;
  std::uint32_t bytes;
  std::uint32_t aligned_bytes;  ///< The leading bytes that form whole, aligned payloads.
};

/// Every rank's buffers, each aligned to a vector.
struct DirectMessage {
  const char* input[kMostRanks];
  char* output[kMostRanks];
  std::size_t bytes;
  std::uint32_t signature;  ///< A hash of the type, size and offsets, which all ranks must agree on.
};

/// Offsets of 32 bits keep the packet kernels short. A larger message takes several launches.
inline constexpr std::size_t kMaxLaunchBytes = std::size_t{1} << 30;

inline bool is_aligned(const void* address, std::size_t to) {
  return reinterpret_cast<std::uintptr_t>(address) % to == 0;
}

inline Message make_message(const char* input, char* output, std::size_t bytes) {
  const bool are_aligned = is_aligned(input, kPayloadBytes) && is_aligned(output, kPayloadBytes);
  return {input, output, static_cast<std::uint32_t>(bytes),
          static_cast<std::uint32_t>(are_aligned ? bytes / kPayloadBytes * kPayloadBytes : 0)};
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

/// The kernels' addresses, as cudaLaunchKernel takes them.
struct Kernels {
  using ByElement = std::array<std::array<const void*, 3>, 3>;  ///< The inner index is the algorithm.

  const void* reset;
  const void* peer_test;
  std::array<ByElement, 3> sums;  ///< For up to 2, 4 and 8 ranks.

  [[nodiscard]] const ByElement& sums_for(int ranks) const {
    return sums[static_cast<std::size_t>(std::min((ranks - 1) / 2, 2))];
  }
};

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
