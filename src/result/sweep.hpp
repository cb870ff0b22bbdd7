#pragma once

#include <vector>

#include "result/collective.hpp"
#include "util/units.hpp"

namespace commroof {

/// The sizes that a sweep asks for, with the meaning of nccl-tests' -b, -e, -i and -f.
struct SizeRange {
  Bytes min = 32 * kMiB;
  Bytes max = 32 * kMiB;
  Bytes step = kMiB;
  Bytes factor = 1;             ///< Above 1 it replaces the step.
  bool exact = false;           ///< A rank's share is any number of elements, not a multiple of 16 bytes.
  std::vector<Bytes> listed{};  ///< Ascending from `min`. Those up to `max` replace the step and the factor.
};

inline constexpr std::size_t kMaxSweepSizes = 100'000;

/// commroof allocates two buffers, and MPI as much again.
inline constexpr Bytes kHostBuffersPerRank = 4;

/// "16K", "1K-4M" in factors of two, or "1K-4M/4". Throws InputError.
SizeRange parse_size_range(std::string_view text);
/// All sizes of at least one range.
SizeRange list_of_sizes(const std::vector<SizeRange>& ranges);

/// Throws InputError for a range that is empty, endless or longer than kMaxSweepSizes.
std::vector<Bytes> requested_sizes(const SizeRange& range);

/// The sizes that are really sent. A rank's share is rounded down, so they can repeat or be 0.
std::vector<Bytes> message_sizes(const SizeRange& range, Collective collective, int ranks,
                                 Bytes element_size);

/// The distinct message sizes above 0 of a sweep.
std::vector<Bytes> useful_sizes(const SizeRange& range, Collective collective, int ranks, Bytes element_size);

}  // namespace commroof
