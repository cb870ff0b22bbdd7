#pragma once

// Test data that host and device code compute alike from an element's index, so that no buffer of expected
// values is needed.

#include <cstdint>

#ifdef __CUDACC__
#define COMMROOF_ANYWHERE __host__ __device__
#else
#define COMMROOF_ANYWHERE
#endif

namespace commroof::bench {

/// Elements are whole numbers so small that a float holds every partial sum. The right result is then the
/// same in any order of summation, and the comparison needs no tolerance.
struct Pattern {
  static constexpr std::uint32_t kSumOfAllRanks = ~0U;

  std::uint32_t salt;  ///< New for each check, so that an earlier check's result does not pass.
  std::uint32_t ranks;
  std::uint32_t rank;         ///< Whose input this is, or kSumOfAllRanks.
  std::uint64_t first_index;  ///< Of the region's first element within that input.

  [[nodiscard]] COMMROOF_ANYWHERE float at(std::uint64_t offset) const {
    const std::uint32_t noise = hash(first_index + offset);
    const std::uint32_t base = 1 + (noise & base_mask());
    if (rank == kSumOfAllRanks) return static_cast<float>((ranks * base) + sum_of_turns());
    // Ranks take turns in an order that changes with the element: no two look alike, and the sum has a closed
    // form.
    std::uint32_t turn = rank + static_cast<std::uint32_t>((std::uint64_t{noise} * ranks) >> 32U);
    if (turn >= ranks) turn -= ranks;
    return static_cast<float>(base + (turn % kTurns));
  }

 private:
  static constexpr std::uint32_t kTurns = 64;

  [[nodiscard]] COMMROOF_ANYWHERE std::uint32_t hash(std::uint64_t index) const {
    std::uint32_t x = static_cast<std::uint32_t>(index) +
                      (static_cast<std::uint32_t>(index >> 32U) * 0x85EBCA6BU) + (salt * 0x9E3779B9U);
    x = (x ^ (x >> 16U)) * 0x7FEB352DU;
    x = (x ^ (x >> 15U)) * 0x846CA68BU;
    return x ^ (x >> 16U);
  }

  /// Keeps the sum below 2^24 for up to 131,072 ranks.
  [[nodiscard]] COMMROOF_ANYWHERE std::uint32_t base_mask() const { return ranks <= 2048 ? 4095 : 63; }

  [[nodiscard]] COMMROOF_ANYWHERE std::uint32_t sum_of_turns() const {
    const std::uint32_t rest = ranks % kTurns;
    return (ranks / kTurns * (kTurns * (kTurns - 1) / 2)) + (rest * (rest - 1) / 2);
  }
};

/// Bytes of this value make a NaN, which equals no pattern.
inline constexpr int kPoisonByte = 0xFF;

}  // namespace commroof::bench
