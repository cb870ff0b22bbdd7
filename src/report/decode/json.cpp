// The keys of `decode --json`. They are a promise to users: add keys, never rename or remove one.

#include "util/json.hpp"

#include "decode/warnings.hpp"
#include "report/decode/decode_report.hpp"

namespace commroof::decode {

/// A member of something that may be missing.
template <class Whole, class Get>
static auto part_of(const std::optional<Whole>& whole, Get get) {
  return whole ? std::optional(std::invoke(get, *whole)) : std::nullopt;
}

static void describe_fields(auto& field, const Ceiling& ceiling) {
  const Curve& curve = *ceiling.timing.curve;
  field("time_us", ceiling.timing.time_us);
  field("fixed_us", ceiling.timing.fixed_us);
  field("comm_ms", ceiling.comm_ms);
  field("ceiling_tok_s", ceiling.tok_s());
  field("basis", ceiling.timing.basis);
  field("launch", curve.launch);
  field("medium", curve.medium);
  field("kernel", curve.kernel);
  field("origin", curve.origin);
}

static void describe_fields(auto& field, const Parts& parts) {
  field("weights_ms", parts.weights_ms);
  field("kv_ms", parts.kv_ms);
  field("arithmetic_ms", parts.arithmetic_ms);
  field("comm_fixed_ms", parts.comm_fixed_ms);
  field("comm_bytes_ms", parts.comm_bytes_ms);
  field("overhead_ms", parts.overhead_ms);
  field("prefill_ms", parts.prefill_ms);
}

static void describe_fields(auto& field, const Memory& memory) {
  field("weight_bytes", static_cast<Bytes>(std::min(memory.weight_bytes, 0x1p63)));
  field("cache_bytes", static_cast<Bytes>(std::min(memory.cache_bytes, 0x1p63)));
  field("usable_bytes", static_cast<Bytes>(memory.usable_bytes));
  field("most_requests", memory.most_requests);
}

static void describe_fields(auto& field, const WhatIf& what_if) {
  field("kind", what_if.kind);
  field("gain", what_if.gain);
  field("kernel", what_if.curve != nullptr ? std::optional(what_if.curve->kernel) : std::nullopt);
  field("origin", what_if.curve != nullptr ? std::optional(what_if.curve->origin) : std::nullopt);
}

static void describe_fields(auto& field, const Traffic& traffic) {
  field("collectives", traffic.collectives);
  field("sent_bytes", static_cast<Bytes>(traffic.sent_bytes));
  field("comm_ms", traffic.comm_ms);
  field("basis", traffic.basis);
}

static void describe_fields(auto& field, const Replay& replay) {
  field("launch", replay.launch);
  field("token_ms", replay.token_ms);
  field("low_ms", replay.low_ms);
  field("high_ms", replay.high_ms);
  field("ceiling_ms", replay.ceiling_ms);
}

static void describe_fields(auto& field, const Row& row) {
  field("tp", row.tp);
  field("batch", row.asked.load.batch);
  field("input_tokens", row.asked.load.input_tokens);
  field("output_tokens", row.asked.load.output_tokens);
  field("message_bytes", row.message_bytes);
  field("collectives_per_token", row.collectives);
  field("comm_ms", row.tp == 1 ? 0.0 : part_of(row.ceiling, &Ceiling::comm_ms));
  field("ceiling_tok_s", part_of(row.ceiling, &Ceiling::tok_s));
  field("basis", part_of(row.ceiling, [](const Ceiling& ceiling) { return ceiling.timing.basis; }));
  field("interconnect",
        part_of(row.ceiling, [](const Ceiling& ceiling) { return ceiling.timing.curve->crosses_links(); }));
  field("eager", row.eager);
  field("graph", row.graph);
  field("own_kernel", row.own_kernel);
  field("replays", row.replays);
  field("tpot_ms", part_of(row.prediction, &Prediction::tpot_ms));
  field("tpot_low_ms", part_of(row.prediction, &Prediction::low_ms));
  field("tpot_high_ms", part_of(row.prediction, &Prediction::high_ms));
  field("tok_s_per_gpu", row.prediction ? std::optional(row.total_tok_s() / row.tp) : std::nullopt);
  field("running_batch", part_of(row.prediction, &Prediction::running_batch));
  field("parts", part_of(row.prediction, &Prediction::parts));
  field("fits", part_of(row.memory,
                        [&](const Memory& memory) { return memory.most_requests >= row.asked.load.batch; }));
  field("memory", row.memory);
  field("refusal", part_of(row.refusal, &Refusal::reason));
  field("needs_expert_parallelism", row.refusal && row.refusal->cause == Refusal::Cause::expert_blocks);
  field("observed_tpot_ms", row.asked.observed_ms);
  field("observed_in", row.asked.origin);
  field("queued_requests", row.asked.queued);
  field("in_engine", part_of(row.cost, &Cost::ceiling));
  field("set_against", part_of(row.cost, &Cost::whole));
  field("comm_limit", row.cost ? row.cost->limit : std::nullopt);
  field("link_utilization", row.cost ? row.cost->link_utilization : std::nullopt);
  field("comm_share", row.cost ? row.cost->share : std::nullopt);
  field("max_gain", row.cost ? row.cost->max_gain : std::nullopt);
  field("what_ifs", row.cost ? row.cost->what_ifs : std::vector<WhatIf>{});
  field("tensor_parallel", row.tensor_parallel);
  field("expert_parallel", row.expert_parallel);
}

static void describe_fields(auto& field, const Advice& advice) {
  field("batch", advice.batch);
  field("tp_for_latency", advice.fastest_tp);
  field("tp_for_throughput", advice.thriftiest_tp);
  field("tp_nearly_as_fast", advice.nearly_as_fast);
}

}  // namespace commroof::decode

namespace commroof::report {

std::string render_decode_json(const decode::Answer& answer, const Strings& remarks) {
  const decode::Question& question = answer.question;
  return dump_json({{"model", question.model.name},
                    {"layers", question.model.layers},
                    {"hidden", question.model.hidden},
                    {"architecture_known", question.model.architecture.has_value()},
                    {"system", question.system != nullptr ? Json(question.system->name) : Json()},
                    {"engine", to_json_value(question.engine)},
                    {"precision", to_json_value(question.weights)},
                    {"kv_precision", to_json_value(question.cache)},
                    {"band_coverage", decode::calibration().band.coverage},
                    {"rows", to_json_value(answer.rows)},
                    {"advice", to_json_value(answer.advice)},
                    {"warnings", decode::warnings_on(answer)},
                    {"conclusions", conclusions_of(answer)},
                    {"limits", limits_of(answer, remarks)}});
}

}  // namespace commroof::report
