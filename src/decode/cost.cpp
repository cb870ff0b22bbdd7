#include "decode/cost.hpp"

namespace commroof::decode {
namespace {

StepTraffic traffic_of(const PricedCollectives& step) {
  StepTraffic traffic{0, 0, 0, TimeBasis::given};
  for (const PricedCollective& one : step) {
    traffic.collectives += one.what.count;
    traffic.sent_bytes += one.what.sent_bytes();
    traffic.comm_ms += one.total_us() / 1e3;
    traffic.basis = std::max(traffic.basis, one.timing.basis);
  }
  return traffic;
}

/// Where no log names the algorithm, this assumes a Ring, whose LL protocol doubles small messages.
std::optional<double> link_utilization_of(const CommCost& cost, const ServingSetup& setup) {
  constexpr Bytes kMaxLlBytes = 256 * kKiB;
  const auto& [what, timing] = cost.collectives.front();
  auto link = timing.curve->link;
  if (!link && timing.curve->nodes == 1 && setup.gpu && !what.crosses_network) link = setup.gpu->link();
  if (!link) return std::nullopt;
  const double assumed_multiple =
      traits(Collective::all_reduce).bus_factor(what.ranks) * (timing.bytes <= kMaxLlBytes ? 2 : 1);
  const double wire_bytes =
      static_cast<double>(timing.bytes) * timing.traffic_multiple.value_or(assumed_multiple);
  return std::min(what.count * wire_bytes / (link->line_gbs * 1e6 * cost.baseline_ms), 1.0);
}

void add_what_if(CommCost& cost, WhatIf::Kind kind, double saved_ms, const LatencyCurve* curve = nullptr) {
  cost.what_ifs.push_back({kind, (cost.baseline_ms / (cost.baseline_ms - saved_ms)) - 1, curve});
}

void add_other_all_reduces(CommCost& cost, DecodeAnalysis& analysis) {
  constexpr double kClearlyFaster = 0.95;
  const ServingSetup& setup = analysis.query.setup;
  const PassCollective& what = cost.collectives.front().what;
  const CollectiveTime& used = cost.collectives.front().timing;
  const auto saved_ms = [&](const CollectiveTime& other) {
    return what.count * (used.time_us - other.time_us) / 1e3;
  };
  // Only a curve of the same GPUs and rank count is firm enough for a recommendation.
  const auto is_comparable = [&](const LatencyCurve& curve) {
    const bool has_other_gpus =
        !curve.gpu.empty() && curve.gpu != used.curve->gpu && !setup.has_gpu(curve.gpu);
    return curve.ranks == what.ranks && curve.crosses_links() && curve.nodes == used.curve->nodes &&
           !has_other_gpus;
  };
  const auto fastest_among = [&](const LatencyCurves& candidates, std::optional<CollectiveTime> fastest) {
    for (const LatencyCurve& curve : candidates) {
      if (!is_comparable(curve)) continue;
      const auto timing = time_at(curve, what.ranks, used.bytes);
      if (timing && (!fastest || timing->time_us < fastest->time_us)) fastest = timing;
    }
    return fastest;
  };
  const auto eager =
      time_at(analysis.prices.in_engine(what.ranks, what.bytes), what.ranks, used.bytes, Launch::eager);
  if (eager && used.curve->launch == Launch::graph) add_what_if(cost, WhatIf::Kind::eager, saved_ms(*eager));
  auto fastest = fastest_among(setup.all_reduces, std::nullopt);
  if (!used.curve->is_modelled) fastest = fastest_among(analysis.all_published, fastest);
  if (fastest && fastest->time_us < kClearlyFaster * used.time_us)
    add_what_if(cost, WhatIf::Kind::fastest_known, saved_ms(*fastest), fastest->curve);
  if (const auto own = fastest_among(setup.own_kernel, std::nullopt))
    add_what_if(cost, WhatIf::Kind::own_kernel, saved_ms(*own), own->curve);
  const auto fusion = fusion_at(setup.with_norm, what.ranks, used.bytes, setup.model.hidden_size);
  // A ceiling counts no norm kernels, so the gain needs a whole step to be set against.
  if (!fusion || !fusion->norm_us || !cost.share) return;
  const LatencyCurve& fused = *fusion->fused.curve;
  const double all_saved_ms = saved_ms(fusion->fused) + (what.count * *fusion->norm_us / 1e3);
  if (is_comparable(fused) && fused.launch == used.curve->launch.value_or(Launch::graph) &&
      all_saved_ms < cost.baseline_ms)
    add_what_if(cost, WhatIf::Kind::fused_kernel, all_saved_ms, &fused);
}

}  // namespace

std::optional<CommCost> comm_cost_of(DecodeAnalysis& analysis, const DecodeRow& row) {
  const ServingSetup& setup = analysis.query.setup;
  auto step = analysis.prices.price_decode(decode_collectives(setup, row.split, row.running_in_replica()));
  if (!step || step->empty() || !step->front().timing.curve->crosses_links()) return std::nullopt;
  const double step_ms = traffic_of(*step).comm_ms;
  CommCost cost{.collectives = std::move(*step), .baseline_ms = step_ms};
  if (row.serving.observed_tpot_ms) {
    cost.baseline = CostBaseline::observed;
    cost.baseline_ms = *row.serving.observed_tpot_ms;
  } else if (row.prediction) {
    cost.baseline = CostBaseline::predicted;
    cost.baseline_ms = row.prediction->tpot.ms;
  }

  double fixed_ms = 0;
  for (const auto& [what, timing] : cost.collectives) fixed_ms += what.count * timing.fixed_us / 1e3;
  if (cost.collectives.front().timing.basis != TimeBasis::given)
    cost.limit = 2 * fixed_ms >= step_ms ? CommLimit::latency : CommLimit::bandwidth;
  if (row.split.tp > 1) {
    cost.all_reduces = ceiling_of(cost.collectives.front().timing, row.collectives);
    if (!row.split.has_dp_attention()) cost.link_utilization = link_utilization_of(cost, setup);
  }
  const double prefill_ms = row.prediction ? row.prediction->parts.prefill_comm_ms : 0;
  if (cost.baseline != CostBaseline::ceiling) {
    const double share = (step_ms + prefill_ms) / cost.baseline_ms;
    // The engine outran the curve, so that is not the all-reduce that it runs.
    if (share >= 1) return cost;
    cost.share = share;
  }
  if (cost.all_reduces) add_other_all_reduces(cost, analysis);
  add_what_if(cost, WhatIf::Kind::half_latency, fixed_ms / 2);
  if (cost.limit) add_what_if(cost, WhatIf::Kind::twice_bandwidth, (step_ms - fixed_ms + prefill_ms) / 2);
  if (cost.share) add_what_if(cost, WhatIf::Kind::no_comm, step_ms + prefill_ms);
  return cost;
}

void compare_with_expert_parallelism(CommPrices& prices, DecodeRow& row) {
  const int gpus = row.split.tp;
  if (prices.setup().model.architecture.value().moe.value().num_experts % gpus != 0) return;
  const auto step =
      prices.price_decode(decode_collectives(prices.setup(), {.dp = gpus, .ep = gpus}, row.running_batch));
  if (!step) return;
  row.tensor_parallel = traffic_of(row.cost.value().collectives);
  row.expert_parallel = traffic_of(*step);
}

}  // namespace commroof::decode
