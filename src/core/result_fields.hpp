#pragma once

// The JSON keys of a Result. They are a promise to users: add keys, never rename or remove one.

#include "core/json.hpp"
#include "core/result.hpp"

namespace commroof {

void describe_fields(auto& field, Is<Source> auto& source) {
  field("file", source.file);
  field("line", source.line);
}

void describe_fields(auto& field, Is<Quote> auto& quote) {
  describe_fields(field, quote.source);
  field("text", quote.text);
}

void describe_fields(auto& field, Is<Clue> auto& clue) {
  field("kind", clue.kind);
  field("value", clue.value);
  describe_fields(field, clue.quote);
}

void describe_fields(auto& field, Is<GpuProcess> auto& process) {
  field("pid", process.pid);
  field("memory_bytes", process.memory_bytes);
}

void describe_fields(auto& field, Is<NvLinks> auto& links) {
  field("peer", links.peer);
  field("count", links.count);
  field("signalling_gbs", links.signalling_gbs);
}

void describe_fields(auto& field, Is<PcieLink> auto& link) {
  field("generation", link.generation);
  field("width", link.width);
}

void describe_fields(auto& field, Is<Gpu> auto& gpu) {
  field("index", gpu.index);
  field("name", gpu.name);
  field("uuid", gpu.uuid);
  field("bus_id", gpu.bus_id);
  field("memory_bytes", gpu.memory_bytes);
  field("memory_used_bytes", gpu.memory_used_bytes);
  field("utilization_percent", gpu.utilization_percent);
  field("sm_clock_mhz", gpu.sm_clock_mhz);
  field("sm_clock_max_mhz", gpu.sm_clock_max_mhz);
  field("memory_clock_mhz", gpu.memory_clock_mhz);
  field("temperature_c", gpu.temperature_c);
  field("power_w", gpu.power_w);
  field("power_limit_w", gpu.power_limit_w);
  field("throttling", gpu.throttling);
  field("pcie", gpu.pcie);
  field("pcie_max", gpu.pcie_max);
  field("nvlinks", gpu.nvlinks);
  field("paths", gpu.paths);
  field("processes", gpu.processes);
}

void describe_fields(auto& field, Is<Snapshot> auto& snapshot) {
  field("time", snapshot.time);
  field("load_average", snapshot.load_average);
  field("cpu_busy_percent", snapshot.cpu_busy_percent);
  field("memory_available_bytes", snapshot.memory_available_bytes);
  field("gpus", snapshot.gpus);
}

void describe_fields(auto& field, Is<Nic> auto& nic) {
  field("name", nic.name);
  field("rate_gbit_s", nic.gigabits);
  field("kind", nic.kind);
  field("paths", nic.paths);
}

void describe_fields(auto& field, Is<Host> auto& host) {
  field("name", host.name);
  field("kernel", host.kernel);
  field("cpu", host.cpu);
  field("cpus", host.cpus);
  field("driver", host.driver);
  field("driver_cuda", host.driver_cuda);
  field("gpu_state_error", host.gpu_state_error);
  field("nics", host.nics);
  field("before", host.before);
  field("after", host.after);
}

void describe_fields(auto& field, Is<Topology> auto& topology) {
  field("source", topology.source);
  field("shows_links", topology.shows_links);
  field("gpus", topology.gpus);
  field("nics", topology.nics);
  field("clues", topology.clues);
}

void describe_fields(auto& field, Is<Choice> auto& choice) {
  field("algorithm", choice.algorithm);
  field("protocol", choice.protocol);
  field("channels", choice.channels);
}

void describe_fields(auto& field, Is<Mismatch> auto& mismatch) {
  field("rank", mismatch.rank);
  field("index", mismatch.index);
  field("found", mismatch.found);
  field("expected", mismatch.expected);
}

void describe_fields(auto& field, Is<Tails> auto& tails) {
  field("samples", tails.samples);
  field("p50_us", tails.p50_us);
  field("p99_us", tails.p99_us);
  field("max_us", tails.max_us);
  field("cost_us", tails.cost_us);
}

void describe_fields(auto& field, Is<RankTime> auto& time) {
  field("rank", time.rank);
  field("bytes", time.bytes);
  field("time_us", time.time_us);
  field("fastest_us", time.fastest_us);
  field("samples", time.samples);
  field("enqueue_us", time.enqueue_us);
}

void describe_fields(auto& field, Is<Point> auto& point) {
  field("bytes", point.bytes);
  field("placement", point.placement);
  field("time_us", point.time_us);
  field("time_low_us", point.time_low_us);
  field("time_high_us", point.time_high_us);
  field("samples", point.samples);
  field("operations_per_sample", point.operations_per_sample);
  field("enqueue_us", point.enqueue_us);
  field("single", point.single);
  field("repeats_us", point.repeats_us);
  field("counted_nvlink_gbs", point.counted_nvlink_gbs);
  field("counted_pcie_gbs", point.counted_pcie_gbs);
  field("algbw_gbs", point.algbw_gbs);
  field("busbw_gbs", point.busbw_gbs);
  describe_fields(field, point.choice);
  field("wrong", point.wrong);
  field("first_wrong", point.first_wrong);
  field("max_error", point.max_error);
  field("line", point.line);
}

void describe_fields(auto& field, Is<Library> auto& library) {
  field("name", library.name);
  field("version", library.version);
  field("path", library.path);
}

void describe_fields(auto& field, Is<Device> auto& device) {
  field("rank", device.rank);
  field("host", device.host);
  field("pid", device.pid);
  field("index", device.index);
  field("name", device.name);
  field("bus_id", device.bus_id);
  field("uuid", device.uuid);
  field("group", device.group);
}

void describe_fields(auto& field, Is<Setting> auto& setting) {
  field("name", setting.name);
  field("value", setting.value);
  field("origin", setting.origin);
  field("source", setting.source);
}

void describe_fields(auto& field, Is<Label> auto& label) {
  field("key", label.key);
  field("value", label.value);
}

void describe_fields(auto& field, Is<Selection> auto& selection) {
  field("collective", selection.collective);
  field("bytes", selection.bytes);
  field("bytes_are_per_rank", selection.bytes_are_per_rank);
  describe_fields(field, selection.choice);
}

void describe_fields(auto& field, Is<Transport> auto& transport) {
  field("via", transport.via);
  field("nic", transport.nic);
  field("gpu_direct", transport.gpu_direct);
  field("channels", transport.channels);
  field("gpus", transport.gpus);
  field("first", transport.first);
}

void describe_fields(auto& field, Is<Repeat> auto& repeat) {
  field("started_unix_s", repeat.started_s);
  field("cpu_busy_percent", repeat.cpu_busy_percent);
  field("gpu_processes", repeat.gpu_processes);
}

void describe_fields(auto& field, Is<ArmState> auto& arm) {
  field("name", arm.name);
  field("collective", arm.collective);
  field("status", arm.status);
  field("remark", arm.remark);
}

void describe_fields(auto& field, Is<NamedSize> auto& size) {
  field("name", size.name);
  field("bytes", size.bytes);
}

void describe_fields(auto& field, Is<StudyRecord> auto& study) {
  field("name", study.name);
  field("question", study.question);
  field("repeats", study.repeats);
  field("named_sizes", study.named_sizes);
  field("arms", study.arms);
}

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
  field("lever", step.lever);
  field("outcome", step.outcome);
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
  field("lever", candidate.lever);
  field("name", candidate.name);
  field("fate", candidate.fate);
  field("remark", candidate.remark);
}

void describe_fields(auto& field, Is<SizeSpeedup> auto& size) {
  field("collective", size.collective);
  field("bytes", size.bytes);
  field("speedup", size.speedup);
}

void describe_fields(auto& field, Is<TriedSetting> auto& tried) {
  field("setting", tried.setting);
  field("verdict", tried.verdict);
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
}

void describe_fields(auto& field, Is<Run> auto& run) {
  field("collective", run.collective);
  field("ranks", run.ranks);
  field("nodes", run.nodes);
  field("launch", run.launch);
  field("medium", run.medium);
  field("datatype", run.datatype);
  field("reduction", run.reduction);
  field("library", run.library);
  field("complete", run.complete);
  field("root", run.root);
  field("tool", run.tool);
  field("source", run.source);
  field("inferred", run.inferred);
  field("labels", run.labels);
  field("given_link", run.given_link);
  field("given_nics", run.given_nics);
  field("devices", run.devices);
  field("settings", run.settings);
  field("nics", run.nics);
  field("transports", run.transports);
  field("clues", run.clues);
  field("selections", run.selections);
  field("points", run.points);
  field("rank_times", run.rank_times);
  field("repeats", run.repeats);
}

void describe_fields(auto& field, Is<Durations> auto& durations) {
  field("mean_ms", durations.mean_ms);
  field("p50_ms", durations.p50_ms);
  field("p99_ms", durations.p99_ms);
}

void describe_fields(auto& field, Is<RequestFault> auto& fault) {
  field("kind", fault.kind);
  field("count", fault.count);
  field("example", fault.example);
}

void describe_fields(auto& field, Is<ServingPoint> auto& point) {
  field("concurrency", point.concurrency);
  field("request_rate", point.request_rate);
  field("ok", point.ok);
  field("failed", point.failed);
  field("wall_s", point.wall_s);
  field("input_tokens", point.input_tokens);
  field("output_tokens", point.output_tokens);
  field("tok_s", point.tok_s);
  for (const DurationKind& kind : kDurationKinds) field(kind.key, point.*kind.member);
  field("faults", point.faults);
  field("line", point.line);
}

void describe_fields(auto& field, Is<ServingRun> auto& run) {
  field("model", run.model);
  field("backend", run.backend);
  field("url", run.url);
  field("tool", run.tool);
  field("source", run.source);
  field("points", run.points);
}

void describe_fields(auto& field, Is<Note> auto& note) {
  field("id", note.id);
  field("text", note.text);
}

void describe_fields(auto& field, Is<Result> auto& result) {
  field("created_by", result.created_by);
  field("command", result.command);
  field("wall_time_s", result.wall_time_s);
  field("notes", result.notes);
  field("failures", result.failures);
  field("hosts", result.hosts);
  field("topologies", result.topologies);
  field("runs", result.runs);
  field("study", result.study);
  field("tune", result.tune);
  field("serving", result.serving);
}

/// With the `format` key in front.
Json result_to_json_value(const Result& result);
/// Throws InputError naming the key at fault.
Result result_from_json_value(const Json& json);

}  // namespace commroof
