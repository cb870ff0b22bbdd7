#include "decode/fusion.hpp"

#include <algorithm>

namespace commroof::decode {

std::optional<Fusion> fusion_at(const std::vector<NormCurve>& curves, int ranks, Bytes bytes,
                                int hidden_size) {
  constexpr Bytes kElementBytes = 2;
  const auto time_of = [&](const LatencyCurve& curve) {
    return curve.ranks == ranks ? time_at(curve, ranks, bytes) : std::nullopt;
  };
  // A message smaller than a row was measured as one shorter row.
  const auto has_models_rows = [&](const NormCurve& curve) {
    return std::min(static_cast<Bytes>(curve.hidden_size), bytes / kElementBytes) ==
           static_cast<Bytes>(hidden_size);
  };
  const auto order_of = [&](const NormCurve& one) {
    const LatencyCurve& curve = one.with_norm;
    return std::tuple(!curve.crosses_links(), curve.launch != Launch::graph, !has_models_rows(one),
                      time_of(curve)->time_us);
  };
  const NormCurve* own = nullptr;
  for (const NormCurve& curve : curves) {
    if (curve.with_norm.is_own_kernel && time_of(curve.with_norm) &&
        (own == nullptr || order_of(curve) < order_of(*own)))
      own = &curve;
  }
  if (own == nullptr) return std::nullopt;

  const auto setting_of = [](const NormCurve& one) {
    const LatencyCurve& curve = one.with_norm;
    return std::tie(curve.medium, curve.launch, curve.gpu, curve.nodes, one.hidden_size);
  };
  Fusion fusion{time_of(own->with_norm).value(), own->hidden_size};
  if (!has_models_rows(*own)) fusion.fused.basis = std::max(fusion.fused.basis, TimeBasis::extrapolated);
  for (const NormCurve& other : curves) {
    if (other.with_norm.is_own_kernel || setting_of(other) != setting_of(*own)) continue;
    const auto time = time_of(other.with_norm);
    if (!time || (fusion.separate && fusion.separate->time_us <= time->time_us)) continue;
    const auto alone = other.without_norm ? time_of(*other.without_norm) : std::nullopt;
    fusion.separate = time;
    fusion.norm_us = alone ? std::optional(std::max(time->time_us - alone->time_us, 0.0)) : std::nullopt;
  }
  return fusion;
}

}  // namespace commroof::decode
