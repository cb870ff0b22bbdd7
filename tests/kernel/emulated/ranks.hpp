#pragma once

// Ranks on emulated GPUs, with their mailboxes.

#include "kernel/emulated/gpu.hpp"
// The header above comes first, because it replaces the kernel's inline PTX.
#include <bit>

#include "commroof/communicator/dispatch.hpp"
#include "commroof/communicator/reset.cuh"

namespace commroof::test {

using kernel::Algorithm;
using kernel::Element;
namespace detail = kernel::detail;
using detail::Scheme;

inline constexpr std::int64_t kSecond = 1'000'000'000;

inline float widened(Element element, const char* at) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, at, detail::bytes_of(element));
  if (element == Element::float16) return __half2float(__half_raw{static_cast<std::uint16_t>(bits)});
  return std::bit_cast<float>(element == Element::bfloat16 ? bits << 16 : bits);
}

inline float rounded(Element element, float value) {
  if (element == Element::float16) return __half2float(__float2half_rn(value));
  return element == Element::bfloat16 ? __bfloat162float(__float2bfloat16_rn(value)) : value;
}

class EmulatedRanks {
 public:
  EmulatedRanks(int ranks, std::uint32_t first_flag, std::int64_t deadline_ns, unsigned seed = 1)
      : gpus(seed), launches(static_cast<std::size_t>(ranks)), failures(launches.size()) {
    std::array<detail::Mailbox*, kernel::kMostRanks> addresses{};
    for (std::size_t rank = 0; rank < launches.size(); ++rank) {
      addresses[rank] = mailboxes_.emplace_back(std::make_unique_for_overwrite<detail::Mailbox>()).get();
      for (unsigned thread = 0; thread < detail::kMaxWarps * detail::kWarp; ++thread)
        detail::reset(*addresses[rank], thread, first_flag);
    }
    for (int rank = 0; rank < ranks; ++rank)
      comms.push_back(detail::make_device_comm(rank, ranks, addresses, deadline_ns,
                                               &failures[static_cast<std::size_t>(rank)]));
  }

  void run() { gpus.run(launches); }

  EmulatedGpus gpus;
  std::vector<std::deque<EmulatedLaunch>> launches;
  std::vector<std::uint32_t> failures;
  std::vector<detail::DeviceComm> comms;

  [[nodiscard]] detail::Mailbox& mailbox(std::size_t rank) const { return *mailboxes_[rank]; }

 private:
  std::vector<std::unique_ptr<detail::Mailbox>> mailboxes_;
};

constexpr std::uint32_t failure_of(detail::FailureCause cause, int peer) {
  return static_cast<std::uint32_t>((cause * kernel::kMostRanks) + peer);
}

/// Draws one of the first `count` schemes. Only two ranks can use `one_shot_pair`.
inline Scheme random_scheme(std::mt19937& random, int ranks, unsigned count) {
  const auto scheme = static_cast<Scheme>(random() % count);
  return scheme == Scheme::one_shot_pair && ranks > 2 ? Scheme::one_shot : scheme;
}

}  // namespace commroof::test
