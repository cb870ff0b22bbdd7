#include "decode/fusion.hpp"

#include <algorithm>

namespace commroof::decode {

std::optional<Fusion> fusion_at(const std::vector<NormCurve>& curves, int ranks, Bytes bytes) {
  const auto time_of = [&](const LatencyCurve& curve) {
    return curve.ranks == ranks ? time_at(curve, ranks, bytes) : std::nullopt;
  };
  const auto order_of = [](const CollectiveTime& time) {
    return std::tuple(!time.curve->crosses_links(), time.curve->launch != Launch::graph, time.time_us);
  };
  std::optional<CollectiveTime> fused;
  for (const NormCurve& curve : curves) {
    const auto time = curve.with_norm.is_own_kernel ? time_of(curve.with_norm) : std::nullopt;
    if (time && (!fused || order_of(*time) < order_of(*fused))) fused = time;
  }
  if (!fused) return std::nullopt;
  const auto setting_of = [](const LatencyCurve& curve) {
    return std::tie(curve.medium, curve.launch, curve.gpu, curve.nodes);
  };
  Fusion fusion{*fused};
  for (const auto& [other, without_norm] : curves) {
    const auto time = !other.is_own_kernel && setting_of(other) == setting_of(*fused->curve) ? time_of(other)
                                                                                             : std::nullopt;
    if (!time || (fusion.separate && fusion.separate->time_us <= time->time_us)) continue;
    const auto alone = without_norm ? time_of(*without_norm) : std::nullopt;
    fusion.separate = time;
    fusion.norm_us = alone ? std::max(time->time_us - alone->time_us, 0.0) : 0;
  }
  return fusion;
}

}  // namespace commroof::decode
