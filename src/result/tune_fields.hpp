#pragma once

// These are the JSON keys of `tune`'s record. Add keys, but never rename or remove one.

#include "result/tune.hpp"
#include "util/json.hpp"

namespace commroof {

void describe_fields(auto& field, Is<Speedup> auto& speedup) {
  field("factor", speedup.factor);
  field("low", speedup.low);
  field("high", speedup.high);
}

void describe_fields(auto& field, Is<TunedChange> auto& change) {
  field("what", change.what);
  field("condition", change.condition);
}

void describe_fields(auto& field, Is<TuneStep> auto& step) {
  field("lever", step.stage);
  field("outcome", step.status);
  field("speedup", step.speedup);
  field("changes", step.changes);
  field("remark", step.remark);
  field("search_s", step.search_s);
}

void describe_fields(auto& field, Is<TuneRule> auto& rule) {
  field("collective", rule.collective);
  field("from_bytes", rule.from_bytes);
  field("to_bytes", rule.to_bytes);
  field("algorithm", rule.algorithm);
  field("protocol", rule.protocol);
  field("channels", rule.channels);
}

void describe_fields(auto& field, Is<TuneCandidate> auto& candidate) {
  field("lever", candidate.stage);
  field("name", candidate.name);
  field("fate", candidate.status);
  field("remark", candidate.remark);
}

void describe_fields(auto& field, Is<SizeSpeedup> auto& size) {
  field("collective", size.collective);
  field("bytes", size.bytes);
  field("speedup", size.speedup);
}

void describe_fields(auto& field, Is<TriedSetting> auto& tried) {
  field("setting", tried.setting);
  field("verdict", tried.effect);
  field("remark", tried.remark);
  field("speedup", tried.speedup);
}

void describe_fields(auto& field, Is<TokenGain> auto& gain) {
  field("batch", gain.batch);
  field("message_bytes", gain.message_bytes);
  field("ceiling_before_tok_s", gain.ceiling_before_tok_s);
  field("ceiling_after_tok_s", gain.ceiling_after_tok_s);
  field("observed_tok_s", gain.observed_tok_s);
  field("expected_tok_s", gain.expected_tok_s);
}

void describe_fields(auto& field, Is<StepGain> auto& gain) {
  field("saved_us", gain.saved_us);
  field("low_us", gain.low_us);
  field("high_us", gain.high_us);
}

void describe_fields(auto& field, Is<TunedCall> auto& call) {
  field("collective", call.collective);
  field("bytes", call.bytes);
  field("weight", call.weight);
  field("calls", call.calls);
  field("transfer_us", call.transfer_us);
  field("exposed_us", call.exposed_us);
}

void describe_fields(auto& field, Is<TunedJob> auto& job) {
  field("name", job.name);
  field("step_us", job.step_us);
  field("has_steps", job.has_steps);
  field("weighting", job.weighting);
  field("calls", job.calls);
  field("left_out", job.left_out);
  field("why_no_estimate", job.why_no_estimate);
}

void describe_fields(auto& field, Is<ConditionalGain> auto& gain) {
  field("settings", gain.settings);
  field("conditions", gain.conditions);
  field("explanation", gain.explanation);
  field("speedup", gain.speedup);
  field("remark", gain.remark);
  field("step_gain", gain.step_gain);
}

void describe_fields(auto& field, Is<TuneRecord> auto& tune) {
  field("repeats", tune.repeats);
  field("speedup", tune.speedup);
  field("by_size", tune.by_size);
  field("steps", tune.steps);
  field("rules", tune.rules);
  field("rules_took_effect", tune.rules_took_effect);
  field("candidates", tune.candidates);
  field("tried", tune.tried);
  field("model", tune.model);
  field("tokens", tune.tokens);
  field("assumed", tune.assumed);
  field("conditional", tune.conditional);
  field("job", tune.job);
  field("step_gain", tune.step_gain);
}

}  // namespace commroof
