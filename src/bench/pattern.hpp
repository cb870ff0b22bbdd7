#pragma once

// Test data that host and device code compute alike from an element's index, so that no buffer of expected
// values is needed.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "result/datatype.hpp"

#ifdef __CUDACC__
#define COMMROOF_HOST_DEVICE __host__ __device__
#else
#define COMMROOF_HOST_DEVICE
#endif

namespace commroof::bench {

/// The integer type in which elements of that size are computed.
template <class Bits>
using WordFor = std::conditional_t<sizeof(Bits) == 8, std::uint64_t, std::uint32_t>;

/// How a type stores numbers. `Bits` is the unsigned integer of its size.
struct NumberFormat {
  std::uint32_t bytes = 4;
  std::uint32_t exponent_bits = 0;  ///< 0 for an integer.
  std::uint32_t digits = 0;         ///< Every whole number below 2^digits is exact.
  bool is_signed = false;

  /// Encodes a whole number, given in two's complement, that the type holds exactly.
  template <class Bits, class Word>
  [[nodiscard]] COMMROOF_HOST_DEVICE Bits encode(Word number) const {
    if (exponent_bits == 0) return static_cast<Bits>(number);
    using Real = std::conditional_t<sizeof(Word) == 8, double, float>;
    const auto wide = reinterpret<Word>(static_cast<Real>(static_cast<std::make_signed_t<Word>>(number)));
    if constexpr (sizeof(Bits) >= 4) {
      return wide;
    } else {
      const Word rebiased = (wide & 0x7FFFFFFFU) - ((127 - bias()) << 23U);
      const Word sign = (wide >> 31U) << (8 * sizeof(Bits) - 1);
      return static_cast<Bits>(number == 0 ? 0 : sign | (rebiased >> (24 - digits)));
    }
  }

  /// Decodes a floating-point value. Infinities and NaNs of the narrow types read as large numbers.
  template <class Bits>
  [[nodiscard]] COMMROOF_HOST_DEVICE double decode(Bits bits) const {
    if constexpr (sizeof(Bits) >= 4) {
      return reinterpret<std::conditional_t<sizeof(Bits) == 8, double, float>>(bits);
    } else {
      const std::uint32_t one = 1U << (digits - 1);
      const std::uint32_t exponent = (bits / one) & ((1U << exponent_bits) - 1);
      const std::uint32_t significand = (bits % one) + (exponent == 0 ? 0 : one);
      const std::uint64_t scale = 1023 + (exponent == 0 ? 1 : exponent) - bias() - (digits - 1);
      const double magnitude = significand * reinterpret<double>(scale << 52U);
      return (bits >> (8 * sizeof(Bits) - 1)) == 0 ? magnitude : -magnitude;
    }
  }

  [[nodiscard]] COMMROOF_HOST_DEVICE std::uint32_t bias() const { return (1U << (exponent_bits - 1)) - 1; }

 private:
  template <class To, class From>
  COMMROOF_HOST_DEVICE static To reinterpret(From from) {
    To to;
    memcpy(&to, &from, sizeof(to));
    return to;
  }
};

/// What mulsum scales a rank's input by, as in nccl-tests.
COMMROOF_HOST_DEVICE inline std::uint32_t mulsum_factor(std::uint32_t rank) { return 1 + (rank % 2); }

/// Data that is only moved is random bits. Data that is reduced consists of whole numbers so small that the
/// type holds every partial result. The right answer is then the same in any order, and only an average needs
/// a tolerance. For each element the ranks are rotated, and a rank's value depends on its position (its turn)
/// in that rotation. So the result has a closed form, and yet every rank affects it.
struct Pattern {
  static constexpr std::uint32_t kAllRanks = ~0U;

  NumberFormat format{};
  bool is_reduced = false;
  Reduction reduction = Reduction::sum;
  bool is_poison = false;  ///< Every bit inverted, which no check accepts.
  std::uint32_t salt = 0;  ///< New for each check, so that an earlier check's result does not pass.
  std::uint32_t ranks = 1;
  std::uint32_t rank = 0;         ///< Whose input this is, or kAllRanks for the reduction's result.
  std::uint64_t first_index = 0;  ///< The index of the region's first element within that input.

  std::uint32_t contributors = 1;  ///< Later turns add nothing to a sum.
  std::uint32_t turn_mask = 0;
  std::uint32_t sum_of_turns = 0;
  std::uint64_t base_mask = 0;
  std::uint64_t step = 0;  ///< The distance between the turns' values in a maximum or minimum.
  double relative_tolerance = 0;
  double absolute_tolerance = 0;

  template <class Bits>
  [[nodiscard]] COMMROOF_HOST_DEVICE Bits bits_at(std::uint64_t offset) const {
    using Word = WordFor<Bits>;
    const Word noise = noise_at<Word>(first_index + offset);
    const Bits bits = is_reduced ? format.encode<Bits>(number(noise)) : static_cast<Bits>(noise);
    return is_poison ? static_cast<Bits>(~bits) : bits;
  }

  template <class Bits>
  [[nodiscard]] COMMROOF_HOST_DEVICE bool accepts(Bits found, std::uint64_t offset) const {
    if (!holds_sums_for_average()) return found == bits_at<Bits>(offset);
    const double average = format.decode(bits_at<Bits>(offset)) / ranks;
    const double slack = (relative_tolerance * (average < 0 ? -average : average)) + absolute_tolerance;
    const double error = format.decode(found) - average;
    return error <= slack && -error <= slack;
  }

  /// A floating-point average is rarely exact, so the pattern holds the sums.
  [[nodiscard]] COMMROOF_HOST_DEVICE bool holds_sums_for_average() const {
    return rank == kAllRanks && reduction == Reduction::avg && format.exponent_bits > 0;
  }

 private:
  COMMROOF_HOST_DEVICE static std::uint32_t mix(std::uint32_t x) {
    x = (x ^ (x >> 16U)) * 0x7FEB352DU;
    x = (x ^ (x >> 15U)) * 0x846CA68BU;
    return x ^ (x >> 16U);
  }

  template <class Word>
  [[nodiscard]] COMMROOF_HOST_DEVICE Word noise_at(std::uint64_t index) const {
    const std::uint32_t key = (salt * 0x9E3779B9U) + (is_reduced ? 0 : rank * 0xC2B2AE35U);
    const std::uint32_t low = mix(static_cast<std::uint32_t>(index) +
                                  (static_cast<std::uint32_t>(index >> 32U) * 0x85EBCA6BU) + key);
    if constexpr (sizeof(Word) == 8) return (std::uint64_t{mix(~low)} << 32U) | low;
    return low;
  }

  template <class Word>
  [[nodiscard]] COMMROOF_HOST_DEVICE Word number(Word noise) const {
    std::uint32_t turn = 0;
    if (rank != kAllRanks) {
      turn = rank +
             static_cast<std::uint32_t>((std::uint64_t{static_cast<std::uint32_t>(noise)} * ranks) >> 32U);
      if (turn >= ranks) turn -= ranks;
    }
    const auto base = static_cast<Word>(noise & base_mask);
    if (reduction == Reduction::max || reduction == Reduction::min) return extremum_input(base, turn);
    const bool negative = format.is_signed && (noise & (1U << 24U)) != 0;
    if (reduction == Reduction::prod) return factor(negative ? ~base : base + 1, turn);
    const Word magnitude = rank == kAllRanks ? total(base + 1) : term(base + 1, turn);
    return negative ? 0 - magnitude : magnitude;
  }

  /// Turn 0 wins. The values straddle the point where signed and unsigned order differ.
  template <class Word>
  [[nodiscard]] COMMROOF_HOST_DEVICE Word extremum_input(Word base, std::uint32_t turn) const {
    const std::uint32_t lead = turn == 0 ? 0 : 1 + (turn & turn_mask);
    const std::uint32_t steps = reduction == Reduction::min ? lead : turn_mask + 1 - lead;
    const Word quarter = static_cast<Word>(step) * (turn_mask + 1);
    return base + (static_cast<Word>(step) * steps) + (format.is_signed ? 0 - quarter : quarter);
  }

  /// The first turn has `first`, the second 3, the third -1 if there is one, and the rest 1.
  template <class Word>
  [[nodiscard]] COMMROOF_HOST_DEVICE Word factor(Word first, std::uint32_t turn) const {
    const Word third = format.is_signed ? ~Word{0} : 1;
    if (rank == kAllRanks) return first * (ranks > 1 ? 3 : 1) * (ranks > 2 ? third : 1);
    if (turn < 2) return turn == 0 ? first : 3;
    return turn == 2 ? third : 1;
  }

  template <class Word>
  [[nodiscard]] COMMROOF_HOST_DEVICE Word term(Word base, std::uint32_t turn) const {
    const Word value = turn < contributors ? base + (turn & turn_mask) : 0;
    return reduction == Reduction::mulsum ? value * (2 / mulsum_factor(rank)) : value;
  }

  template <class Word>
  [[nodiscard]] COMMROOF_HOST_DEVICE Word total(Word base) const {
    const Word sum = (base * contributors) + sum_of_turns;
    if (reduction == Reduction::avg && format.exponent_bits == 0) return sum / ranks;
    return reduction == Reduction::mulsum ? 2 * sum : sum;
  }
};

/// Calls `visit` with a value of the unsigned type that has that many bytes.
template <class Visit>
auto with_bits_type(std::uint32_t bytes, Visit visit) {
  switch (bytes) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    default: return visit(std::uint64_t{});
  }
}

}  // namespace commroof::bench
