#pragma once

// What commroof's kernel takes for an all-reduce, a residual add and an RMSNorm in one launch.

#include "decode/latency_curve.hpp"

namespace commroof::decode {

struct Fusion {
  CollectiveTime fused;
  /// The fastest other all-reduce followed by a norm kernel, with the same ranks, medium and launch.
  std::optional<CollectiveTime> separate{};
  /// What that norm kernel added to its all-reduce. It is 0 if the all-reduce was not timed alone too.
  double norm_us = 0;

  /// What that many fused calls save over the separate kernels.
  [[nodiscard]] std::optional<double> saved_ms(int calls) const {
    return separate ? std::optional(calls * (separate->time_us - fused.time_us) / 1e3) : std::nullopt;
  }
};

/// Uses only curves of exactly this many ranks, and prefers those across a link and under CUDA graphs.
std::optional<Fusion> fusion_at(const std::vector<NormCurve>& curves, int ranks, Bytes bytes);

}  // namespace commroof::decode
