// The state in which a mailbox starts.
#pragma once

#include "commroof/communicator/packets.cuh"

namespace commroof::kernel::detail {

/// Each thread of the largest grid clears its part, as if round `flag` had just ended.
__device__ __forceinline__ void reset(Mailbox& mailbox, unsigned thread, std::uint32_t flag) {
  const std::uint64_t word = ptx::join(0, flag);
  Mailbox::Slot& slot = mailbox.slots[thread / kWarp];
  for (auto& of_route : slot.rounds) of_route[thread % kWarp] = flag;
  for (std::uint32_t round = flag - 1; round != flag + 1; ++round) {
    for (int entry = 0; entry < kMostRanks; ++entry) {
      slot.words[round % 2][entry][thread % kWarp] = phase_of(round);
      slot.tags[round % 2][entry][thread % kWarp] = static_cast<std::uint16_t>(tag_of(round, 0));
    }
  }
  if (thread < kMaxBlocks * kMostRanks) {
    Mailbox::BarrierFlags& flags = mailbox.barriers[thread / kMostRanks];
    flags.rounds[thread % kMostRanks] = flag;
    for (auto& side : flags.arrivals) side[thread % kMostRanks] = word;
  }
  for (unsigned segment = thread; segment < kMaxNormSegments; segment += kMaxWarps * kWarp)
    mailbox.squares.of_segment[segment] = word;
  if (thread < kMaxWarps) mailbox.squares.launches[thread] = flag + 1;
  if (thread > 0) return;
  mailbox.peer_test = {};
  mailbox.failure = 0;
}

}  // namespace commroof::kernel::detail
