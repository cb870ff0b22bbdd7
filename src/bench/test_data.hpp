#pragma once

// Which pattern goes into each buffer, and which must come out.

#include <optional>
#include <string>

#include "bench/operation.hpp"
#include "bench/pattern.hpp"

namespace commroof::bench {

/// A region with what it should hold.
struct Segment {
  Region region;
  Pattern pattern;
  std::uint32_t shares = 1;  ///< Equal parts, each with the pattern of the next rank.

  [[nodiscard]] std::uint64_t elements_per_share() const {
    return region.bytes / pattern.format.bytes / shares;
  }
};

NumberFormat format_of(Datatype type);

/// Returns the pattern of rank 0's input.
Pattern pattern_for(const Call& call, int ranks, std::uint32_t salt);

Segment input_of(const Call& call, const Operation& operation, int ranks, std::uint32_t salt);
/// Returns what the output must hold afterwards, or nothing if this rank receives no result. With an RMSNorm,
/// that is what the new residual must hold.
std::optional<Segment> output_of(const Call& call, const Operation& operation, int ranks, std::uint32_t salt);

/// With an RMSNorm, the residual acts as the input of one more rank, so that the new residual is exact.
Segment residual_of(const Call& call, const Region& region, int ranks, std::uint32_t salt);
Segment weight_of(const Call& call, const Region& region, std::uint32_t salt);

struct ElementTexts {
  std::string found;
  std::string expected;
};
ElementTexts describe_element(const Segment& expected, std::uint64_t index, std::uint64_t found_bits);

}  // namespace commroof::bench
