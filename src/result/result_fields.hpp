#pragma once

// The JSON keys of a Result. They are a promise to users: add keys, never rename or remove one.

#include "result/job_evidence_fields.hpp"
#include "result/link_test_fields.hpp"
#include "result/machine_fields.hpp"
#include "result/result.hpp"
#include "result/serving_fields.hpp"
#include "result/study_fields.hpp"
#include "result/traced_job_fields.hpp"
#include "result/tune_fields.hpp"

namespace commroof {

void describe_fields(auto& field, Is<Choice> auto& choice) {
  field("algorithm", choice.algorithm);
  field("protocol", choice.protocol);
  field("channels", choice.channels);
  field("wire_factor", choice.wire_factor);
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

void describe_fields(auto& field, Is<OfiProvider> auto& provider) {
  field("name", provider.name);
  field("nics", provider.nics);
  describe_fields(field, provider.quote);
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
  field("gpus_per_thread", run.gpus_per_thread);
  field("tool", run.tool);
  field("source", run.source);
  field("inferred", run.inferred);
  field("labels", run.labels);
  field("given_link", run.given_link);
  field("given_gpu", run.given_gpu);
  field("given_nics", run.given_nics);
  field("devices", run.devices);
  field("settings", run.settings);
  field("nics", run.nics);
  field("nic_link_layers", run.nic_link_layers);
  field("ofi_provider", run.ofi_provider);
  field("transports", run.transports);
  field("clues", run.clues);
  field("selections", run.selections);
  field("points", run.points);
  field("rank_times", run.rank_times);
  field("repeats", run.repeats);
}

void describe_fields(auto& field, Is<Note> auto& note) {
  field("id", note.id);
  field("text", note.text);
  field("file", note.file);
  field("host", note.host);
}

void describe_fields(auto& field, Is<Failure> auto& failure) {
  field("kind", failure.kind);
  field("message", failure.message);
  field("rank", failure.rank);
  field("host", failure.host);
  field("activity", failure.activity);
  field("arm", failure.arm);
  field("output", failure.output);
}

void describe_fields(auto& field, Is<SelfTest> auto& test) {
  field("name", test.name);
  field("status", test.status);
  field("seconds", test.seconds);
  field("remark", test.remark);
}

void describe_fields(auto& field, Is<Result> auto& result) {
  field("created_by", result.created_by);
  field("command", result.command);
  field("wall_time_s", result.wall_time_s);
  field("notes", result.notes);
  field("failure_details", result.failures);
  field("hosts", result.hosts);
  field("topologies", result.topologies);
  field("runs", result.runs);
  field("study", result.study);
  field("tune", result.tune);
  field("serving", result.serving);
  field("link_tests", result.link_tests);
  field("job_logs", result.job_logs);
  field("dumps", result.dumps);
  field("ranks_with_damaged_dumps", result.ranks_with_damaged_dumps);
  field("call_logs", result.call_logs);
  field("ras_reports", result.ras_reports);
  field("jobs", result.jobs);
  field("self_tests", result.self_tests);
}

/// With the `format` key in front, and the failures' messages as `failures`.
Json result_to_json_value(const Result& result);
/// Throws InputError naming the key at fault.
Result result_from_json_value(const Json& json);

}  // namespace commroof
