// What the host and the kernels share: each rank's mailbox, and the kernels' arguments.
#pragma once

#include <vector_types.h>

#include <array>

#include "commroof/all_reduce/plan.hpp"

// Device code cannot call std::array's members unless every user passes nvcc a flag.
// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace commroof::kernel::detail {

/// Two 32-bit words of data, each below a flag.
using Packet = ulonglong2;

/// Why a rank gave up. A failure's code is this times kMaxRanks, plus the peer.
enum Fault : std::uint8_t { kNoFault, kPeerIsMissing, kPeerDisagrees };

/// For the test that the ranks reach each other, by peer.
struct Greetings {
  std::uint32_t received[kMaxRanks];
  std::uint32_t fetched[kMaxRanks];
};

/// Each rank has one in its own GPU's memory. Peers write to it, and only its owner polls it.
struct Mailbox {
  /// One warp's.
  struct alignas(128) Slot {
    Packet packets[2][kMaxRanks][kWarp];
    std::uint32_t rounds[kWarp];
  };
  /// One block's, for the barriers before and after its work.
  struct alignas(128) Gate {
    std::uint64_t arrivals[2][kMaxRanks];
    std::uint32_t rounds[kMaxRanks];
  };

  Greetings greetings;
  std::uint32_t failure;
  Gate gates[kMaxBlocks];
  Slot slots[kMaxBlocks * kMaxThreads / kWarp];
};

/// What one rank's kernels know of the others.
struct Team {
  Mailbox* own;
  int rank;
  int ranks;
  std::uint32_t peers;  ///< A bit for each other rank.
  Mailbox* of[kMaxRanks];
  std::int64_t deadline_ns;
  std::uint32_t* failure_on_host;
};

/// One rank's buffers.
struct Message {
  const char* input;
  char* output;
  std::uint32_t bytes;
  std::uint32_t plain_bytes;  ///< Those that make whole and aligned payloads.
};

/// Every rank's buffers, each aligned to a vector.
struct SharedMessage {
  const char* input[kMaxRanks];
  char* output[kMaxRanks];
  std::size_t bytes;
  std::uint32_t signature;  ///< Of the type, the size and the places, which must be the same on all ranks.
};

/// Offsets of 32 bits keep the packet kernels short. A larger message takes several launches.
inline constexpr std::size_t kLargestMessage = std::size_t{1} << 30;

inline bool is_aligned(const void* address, std::size_t to) {
  return reinterpret_cast<std::uintptr_t>(address) % to == 0;
}

inline Message make_message(const char* input, char* output, std::size_t bytes) {
  const bool is_plain = is_aligned(input, kPayloadBytes) && is_aligned(output, kPayloadBytes);
  return {input, output, static_cast<std::uint32_t>(bytes),
          static_cast<std::uint32_t>(is_plain ? bytes / kPayloadBytes * kPayloadBytes : 0)};
}

template <class Address>
Team make_team(int rank, int ranks, const std::array<Address, kMaxRanks>& mailboxes, std::int64_t deadline_ns,
               std::uint32_t* failure_on_host) {
  Team team{nullptr, rank, ranks, ((1U << ranks) - 1) ^ (1U << rank), {}, deadline_ns, failure_on_host};
  for (std::size_t i = 0; i < mailboxes.size(); ++i) team.of[i] = reinterpret_cast<Mailbox*>(mailboxes[i]);
  team.own = team.of[rank];
  return team;
}

/// The kernels' addresses, as cudaLaunchKernel takes them.
struct Kernels {
  using ByElement = std::array<std::array<const void*, 3>, 3>;  ///< Then by algorithm.

  const void* reset;
  const void* greet;
  std::array<ByElement, 3> sums;  ///< For up to 2, 4 and 8 ranks.

  [[nodiscard]] const ByElement& sums_for(int ranks) const {
    return sums[static_cast<std::size_t>(std::min((ranks - 1) / 2, 2))];
  }
};

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
