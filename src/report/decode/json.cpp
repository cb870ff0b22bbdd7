// The keys of `decode --json`. They are a promise to users: add keys, never rename or remove one.

#include "report/decode/decode_report.hpp"
#include "report/decode/forecast_json.hpp"

namespace commroof::decode {

static void describe_fields(auto& field, const Ceiling& ceiling) {
  const LatencyCurve& curve = *ceiling.timing.curve;
  field("time_us", ceiling.timing.time_us);
  field("fixed_us", ceiling.timing.fixed_us);
  field("comm_ms", ceiling.comm_ms);
  field("ceiling_tok_s", ceiling.tok_s());
  field("basis", ceiling.timing.basis);
  field("launch", curve.launch);
  field("medium", curve.medium);
  field("kernel", curve.library);
  field("origin", curve.origin);
}

static void describe_fields(auto& field, const WhatIf& what_if) {
  field("kind", what_if.kind);
  field("gain", what_if.gain);
  field("kernel", what_if.curve != nullptr ? std::optional(what_if.curve->library) : std::nullopt);
  field("origin", what_if.curve != nullptr ? std::optional(what_if.curve->origin) : std::nullopt);
}

static void describe_fields(auto& field, const Fusion& fusion) {
  field("fused_us", fusion.fused.time_us);
  field("hidden_size", fusion.hidden_size);
  field("separate_us", part_of(fusion.separate, &CollectiveTime::time_us));
  field("norm_us", fusion.norm_us);
  field("basis", fusion.fused.basis);
  field("launch", fusion.fused.curve->launch);
  field("medium", fusion.fused.curve->medium);
  field("origin", fusion.fused.curve->origin);
}

static void describe_fields(auto& field, const StepTraffic& traffic) {
  field("collectives", traffic.collectives);
  field("sent_bytes", static_cast<Bytes>(traffic.sent_bytes));
  field("comm_ms", traffic.comm_ms);
  field("basis", traffic.basis);
}

static void describe_fields(auto& field, const ReplayTime& replay) {
  field("launch", replay.launch);
  field("token_ms", replay.token_ms);
  field("low_ms", replay.low_ms);
  field("high_ms", replay.high_ms);
  field("ceiling_ms", replay.ceiling_ms);
}

static void describe_fields(auto& field, const DecodeRow& row) {
  describe_forecast_fields(field, row);
  field("message_bytes", row.message_bytes);
  field("collectives_per_token", row.collectives);
  field("comm_ms", row.split.replica_gpus() == 1 ? 0.0 : part_of(row.ceiling, &Ceiling::comm_ms));
  field("ceiling_tok_s", part_of(row.ceiling, &Ceiling::tok_s));
  field("basis", part_of(row.ceiling, [](const Ceiling& ceiling) { return ceiling.timing.basis; }));
  field("interconnect",
        part_of(row.ceiling, [](const Ceiling& ceiling) { return ceiling.timing.curve->crosses_links(); }));
  field("eager", row.eager);
  field("graph", row.graph);
  field("own_kernel", row.own_kernel);
  field("fusion", row.fusion);
  field("replays", row.replays);
  field("needs_expert_parallelism", row.needs_ep());
  field("observed_tpot_ms", row.serving.observed_tpot_ms);
  field("observed_in", row.serving.origin);
  field("queued_requests", row.serving.queued);
  field("in_engine", row.cost ? row.cost->all_reduces : std::nullopt);
  field("set_against", part_of(row.cost, &CommCost::baseline));
  field("comm_limit", row.cost ? row.cost->limit : std::nullopt);
  field("link_utilization", row.cost ? row.cost->link_utilization : std::nullopt);
  field("comm_share", row.cost ? row.cost->share : std::nullopt);
  field("max_gain", row.cost ? row.cost->gain_with(WhatIf::Kind::no_comm) : std::nullopt);
  field("what_ifs", row.cost ? row.cost->what_ifs : std::vector<WhatIf>{});
  field("tensor_parallel", row.tensor_parallel);
  field("expert_parallel", row.expert_parallel);
}

static void describe_fields(auto& field, const TpAdvice& advice) {
  field("batch", advice.lowest_tpot->batch());
  field("tp_for_latency", advice.lowest_tpot->split.tp);
  field("tp_for_throughput", advice.most_tok_s_per_gpu->split.tp);
  field("tp_nearly_as_fast", advice.tp_nearly_as_fast);
}

}  // namespace commroof::decode

namespace commroof::report {

std::string render_decode_json(const decode::DecodeAnalysis& analysis, const Strings& remarks) {
  Strings limits = decode_limits(analysis, remarks);
  std::ranges::move(decode_sources(analysis), std::back_inserter(limits));
  Json json = decode::setup_as_json(analysis.query.setup);
  json.update({{"rows", to_json_value(analysis.rows)},
               {"advice", to_json_value(analysis.advice)},
               {"warnings", decode_warnings(analysis)},
               {"conclusions", decode_conclusions(analysis)},
               {"limits", limits}});
  return dump_json(json);
}

}  // namespace commroof::report
