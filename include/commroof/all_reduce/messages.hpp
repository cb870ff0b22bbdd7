// The arguments of the all-reduce's kernels.
#pragma once

#include "commroof/communicator/layout.hpp"

// NOLINTBEGIN(modernize-avoid-c-arrays): see layout.hpp.
namespace commroof::kernel::detail {

/// One rank's buffers.
struct Message {
  const char* input;
  char* output;
  std::uint32_t bytes;
  std::uint32_t aligned_bytes;  ///< The leading bytes that form whole, aligned payloads.
  std::uint32_t signature;      ///< A hash of the type and size, which all ranks must agree on.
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

/// Describes the launch for the first of `bytes_left`.
inline Message make_message(Element element, const char* input, char* output, std::size_t bytes_left) {
  const std::size_t bytes = std::min(bytes_left, kMaxLaunchBytes);
  const bool are_aligned = is_aligned(input, kPayloadBytes) && is_aligned(output, kPayloadBytes);
  return {input, output, static_cast<std::uint32_t>(bytes),
          static_cast<std::uint32_t>(are_aligned ? bytes / kPayloadBytes * kPayloadBytes : 0),
          signature_of({static_cast<std::size_t>(element), bytes_left})};
}

}  // namespace commroof::kernel::detail
// NOLINTEND(modernize-avoid-c-arrays)
