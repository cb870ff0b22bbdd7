#pragma once

// What commroof's kernel takes for an all-reduce, a residual add and an RMSNorm in one launch.

#include "decode/latency_curve.hpp"

namespace commroof::decode {

struct Fusion {
  CollectiveTime fused;
  int hidden_size;  ///< At which it was measured. If the model's rows differ, the times are extrapolated.
  /// The fastest other all-reduce followed by a norm kernel, with the same ranks, medium, launch and rows.
  std::optional<CollectiveTime> separate{};
  /// What that norm kernel added to its all-reduce, if that was timed alone too.
  std::optional<double> norm_us{};

  /// What that many fused calls save over the separate kernels.
  [[nodiscard]] std::optional<double> saved_ms(int calls) const {
    return separate ? std::optional(calls * (separate->time_us - fused.time_us) / 1e3) : std::nullopt;
  }
};

/// Uses only curves of exactly this many ranks, and prefers those across a link, under CUDA graphs and of the
/// model's hidden size.
std::optional<Fusion> fusion_at(const std::vector<NormCurve>& curves, int ranks, Bytes bytes,
                                int hidden_size);

}  // namespace commroof::decode
