#include "bench/test_data.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "util/text.hpp"

namespace commroof::bench {
namespace {

constexpr std::uint32_t kTurnBits = 6;

std::uint64_t mask_of(std::uint32_t bits) { return (std::uint64_t{1} << bits) - 1; }

/// Each contributor gets at least two bits of the type's exact range.
void prepare_sum(Pattern& pattern) {
  const bool is_real = pattern.format.exponent_bits > 0;
  const std::uint32_t digits =
      pattern.format.digits - (pattern.reduction == Reduction::mulsum && !is_real ? 1 : 0);
  std::uint32_t max_contributors = 1U << std::min(digits - 2, 20U);
  // Adding a zero rounds nothing, so few contributors keep an average's tolerance tight.
  if (is_real && pattern.reduction == Reduction::avg) max_contributors = pattern.format.bytes <= 2 ? 2 : 16;
  pattern.contributors = std::min(pattern.ranks, max_contributors);

  const std::uint32_t half_bits =
      digits - static_cast<std::uint32_t>(std::bit_width(pattern.contributors - 1)) - 1;
  pattern.base_mask = mask_of(half_bits);
  const std::uint32_t turns = 1U << std::min(half_bits, kTurnBits);
  pattern.turn_mask = turns - 1;
  const std::uint32_t rest = pattern.contributors % turns;
  pattern.sum_of_turns = (pattern.contributors / turns * (turns * (turns - 1) / 2)) + (rest * (rest - 1) / 2);
}

/// NCCL scales each input by 1/N before it adds. The bound allows one rounding of that factor, one of each
/// product and one of each addition.
void allow_rounding(Pattern& pattern) {
  const NumberFormat& format = pattern.format;
  const double min_normal = std::ldexp(1, 1 - static_cast<int>(format.bias()));
  const double min_subnormal = std::ldexp(min_normal, 1 - static_cast<int>(format.digits));
  if (std::has_single_bit(pattern.ranks) && pattern.ranks * min_subnormal <= 1) return;
  constexpr double kOwnDivision = 0x1p-52;
  const double roundoff = std::ldexp(1, -static_cast<int>(format.digits));
  pattern.relative_tolerance = std::expm1((pattern.contributors + 1) * std::log1p(roundoff)) + kOwnDivision;
  if (pattern.ranks * min_normal > 1) {
    pattern.relative_tolerance += pattern.ranks * min_subnormal;
    pattern.absolute_tolerance = pattern.contributors * min_subnormal;
  }
}

template <class Bits>
std::string describe_bits(const Pattern& pattern, Bits bits) {
  if (!pattern.is_reduced) return fmt::format("{:#0{}x}", std::uint64_t{bits}, 2 + (2 * sizeof(Bits)));
  if (pattern.format.exponent_bits > 0) return fmt::format("{}", pattern.format.decode(bits));
  return pattern.format.is_signed
             ? fmt::format("{}", std::int64_t{static_cast<std::make_signed_t<Bits>>(bits)})
             : fmt::format("{}", std::uint64_t{bits});
}

}  // namespace

NumberFormat format_of(Datatype type) {
  const auto bytes = static_cast<std::uint32_t>(size_of(type));
  const auto real = [&](std::uint32_t exponent_bits) {
    return NumberFormat{bytes, exponent_bits, (8 * bytes) - exponent_bits, true};
  };
  switch (type) {
    case Datatype::int8:
    case Datatype::int32:
    case Datatype::int64: return {bytes, 0, (8 * bytes) - 1, true};
    case Datatype::uint8:
    case Datatype::uint32:
    case Datatype::uint64: return {bytes, 0, 8 * bytes, false};
    case Datatype::f8e4m3: return real(4);
    case Datatype::f8e5m2:
    case Datatype::float16: return real(5);
    case Datatype::bfloat16:
    case Datatype::float32: return real(8);
    case Datatype::float64: break;
  }
  return real(11);
}

Pattern pattern_for(const Call& call, int ranks, std::uint32_t salt) {
  const int terms = ranks + (call.hidden_size > 0 ? 1 : 0);
  Pattern pattern{.format = format_of(call.datatype),
                  .is_reduced = traits(call.collective).reduces,
                  .reduction = call.reduction,
                  .salt = salt,
                  .ranks = static_cast<std::uint32_t>(terms)};
  const std::uint32_t quarter_bits = pattern.format.digits - 2;
  if (call.reduction == Reduction::prod) {
    pattern.base_mask = mask_of(quarter_bits);
  } else if (call.reduction == Reduction::max || call.reduction == Reduction::min) {
    const std::uint32_t turn_bits = std::min(quarter_bits, 3U);
    pattern.base_mask = mask_of(quarter_bits + 1);
    pattern.turn_mask = (1U << turn_bits) - 1;
    pattern.step = std::uint64_t{1} << (quarter_bits - turn_bits);
  } else {
    prepare_sum(pattern);
  }
  if (call.reduction == Reduction::avg && pattern.format.exponent_bits > 0) allow_rounding(pattern);
  return pattern;
}

Segment input_of(const Call& call, const Operation& operation, int ranks, std::uint32_t salt) {
  Segment segment{operation.input, pattern_for(call, ranks, salt)};
  segment.pattern.rank = static_cast<std::uint32_t>(operation.rank);
  return segment;
}

std::optional<Segment> output_of(const Call& call, const Operation& operation, int ranks,
                                 std::uint32_t salt) {
  const CollectiveTraits& kind = traits(call.collective);
  if (kind.flow == Flow::to_root && operation.rank != call.root) return std::nullopt;
  Segment segment{operation.output, pattern_for(call, ranks, salt)};
  if (kind.reduces) {
    segment.pattern.rank = Pattern::kAllRanks;
  } else if (kind.receive == Extent::all_shares) {
    segment.shares = static_cast<std::uint32_t>(ranks);
  } else {
    const int source = kind.flow == Flow::from_root ? call.root : (operation.rank + ranks - 1) % ranks;
    segment.pattern.rank = static_cast<std::uint32_t>(source);
  }
  if (kind.send == Extent::all_shares)
    segment.pattern.first_index = static_cast<std::uint64_t>(operation.rank) * segment.elements_per_share();
  return segment;
}

Segment residual_of(const Call& call, const Region& region, int ranks, std::uint32_t salt) {
  Segment segment{region, pattern_for(call, ranks, salt)};
  segment.pattern.rank = static_cast<std::uint32_t>(ranks);
  return segment;
}

Segment weight_of(const Call& call, const Region& region, std::uint32_t salt) {
  // The terms of a long sum are small, so a chain of calls stays within the range of half.
  constexpr int kTerms = 15;
  return {region, pattern_for(call, kTerms, ~salt)};
}

ElementTexts describe_element(const Segment& expected, std::uint64_t index, std::uint64_t found_bits) {
  Pattern pattern = expected.pattern;
  pattern.rank += static_cast<std::uint32_t>(index / expected.elements_per_share());
  return with_bits_type(pattern.format.bytes, [&]<class Bits>(Bits /*tag*/) {
    const auto found = static_cast<Bits>(found_bits);
    const auto right = pattern.bits_at<Bits>(index % expected.elements_per_share());
    return ElementTexts{found == static_cast<Bits>(~right) ? "nothing" : describe_bits(pattern, found),
                        pattern.holds_sums_for_average()
                            ? fmt::format("{}", pattern.format.decode(right) / pattern.ranks)
                            : describe_bits(pattern, right)};
  });
}

}  // namespace commroof::bench
