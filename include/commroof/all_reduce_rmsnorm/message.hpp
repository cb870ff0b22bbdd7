// The operands of the fused all-reduce, residual add and RMSNorm, and the argument of its kernels.
#pragma once

#include "commroof/communicator/layout.hpp"

namespace commroof::kernel {

/// Every buffer but the weight holds `tokens` rows of `hidden` elements, and is aligned to 8 bytes. The
/// output may be the input, and the new residual may be the residual. No other buffers may overlap.
template <class T>
struct RmsNormOperands {
  const T* input = nullptr;  ///< This rank's part of the sum.
  const T* residual = nullptr;
  const T* weight = nullptr;  ///< One row.
  T* output = nullptr;
  T* new_residual = nullptr;
  std::size_t tokens = 0;
  std::size_t hidden = 0;  ///< A multiple of 4.
  float epsilon = 1e-6F;
  float weight_offset = 0;  ///< It is added to each weight. Gemma and Qwen3.5 need 1.
};

namespace detail {

inline constexpr std::size_t kNormElementBytes = 2;
inline constexpr std::size_t kMaxHidden = std::size_t{kMaxNormSegments} * kSegmentBytes / kNormElementBytes;

constexpr bool can_normalise(Element element, Scheme scheme) {
  return element != Element::float32 && scheme != Scheme::direct;
}

/// Gives each row a block of its own where that is possible, since its warps can then add up its squares in
/// shared memory. To spare SMs, such a block may be as large as the two that otherwise fit on one.
constexpr Plan plan_for_norm(Algorithm algorithm, Rows rows, GridLimits limits) {
  const Plan spread = plan_for(algorithm, rows, limits);
  Plan plan = spread;
  if (algorithm == Algorithm::one_shot && limits.ranks == 2) plan.parts = kPairParts;
  const std::size_t threads = kWarp * ceil_div(rows.bytes_each, std::size_t{plan.parts} * kSegmentBytes);
  const std::size_t usual_blocks = ceil_div(threads, max_threads(scheme_of(plan), limits.ranks));
  if (rows.count == 0 || usual_blocks > (limits.spares_sms ? 2 : 1) ||
      rows.count * usual_blocks > static_cast<std::size_t>(limits.max_blocks))
    return spread;
  plan.blocks = static_cast<unsigned>(rows.count);
  plan.threads = static_cast<unsigned>(threads);
  return plan;
}

struct NormMessage {
  const char* input;
  const char* residual;
  const char* weight;
  char* output;
  char* new_residual;
  std::uint32_t row_bytes;
  std::uint32_t segments_per_row;
  std::uint32_t tiles_per_row;
  std::uint32_t rows;
  float reciprocal_hidden;
  float epsilon;
  float weight_offset;
  std::uint32_t signature;  ///< A hash of the type and shape, which all ranks must agree on.
  bool is_block_per_row;
};

/// Describes the launch that starts at `first_row`, with as many rows as it can take.
inline NormMessage make_norm_message(Element element, const RmsNormOperands<void>& operands, const Plan& plan,
                                     std::size_t first_row = 0) {
  const std::size_t row_bytes = operands.hidden * kNormElementBytes;
  const std::size_t segments = ceil_div(row_bytes, kSegmentBytes);
  const std::size_t skipped = first_row * row_bytes;
  return {static_cast<const char*>(operands.input) + skipped,
          static_cast<const char*>(operands.residual) + skipped,
          static_cast<const char*>(operands.weight),
          static_cast<char*>(operands.output) + skipped,
          static_cast<char*>(operands.new_residual) + skipped,
          static_cast<std::uint32_t>(row_bytes),
          static_cast<std::uint32_t>(segments),
          static_cast<std::uint32_t>(ceil_div(segments, plan.parts)),
          static_cast<std::uint32_t>(std::min(operands.tokens - first_row, kMaxNormSegments / segments)),
          1.0F / static_cast<float>(operands.hidden),
          operands.epsilon,
          operands.weight_offset,
          signature_of({static_cast<std::size_t>(element), operands.tokens, operands.hidden}),
          plan.blocks == operands.tokens && plan.threads == kWarp * ceil_div(segments, plan.parts)};
}

}  // namespace detail
}  // namespace commroof::kernel
