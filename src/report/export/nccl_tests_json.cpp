#include "report/export/nccl_tests_table.hpp"
#include "util/environment.hpp"
#include "util/json.hpp"

namespace commroof::report {
namespace {

/// nccl-tests writes its booleans as strings.
const char* bool_as_text(bool value) { return value ? "true" : "false"; }

Json test_configuration(const BenchTable& table) {
  const BenchTableSettings& settings = table.settings;
  const bool multiplies = settings.sizes.factor > 1;
  Json devices = Json::array();
  for (const Device& device : table.run.devices) {
    // It lists each process's first GPU alone.
    if (device.rank % (settings.threads * settings.gpus) != 0) continue;
    devices.push_back({{"rank", device.rank},
                       {"group", device.group.value_or(0)},
                       {"pid", device.pid.value_or(0)},
                       {"hostname", device.host},
                       {"device", device.index.value_or(0)},
                       {"device_hex", device.bus_id.value_or("host")},
                       {"device_info", device.name.value_or("CPU")}});
  }
  return {
      {"nthreads", settings.threads},
      {"ngpus", settings.gpus},
      {"minimum_bytes", settings.sizes.min},
      {"maximum_bytes", settings.sizes.max},
      {multiplies ? "step_factor" : "step_bytes", multiplies ? settings.sizes.factor : settings.sizes.step},
      {"warmup_iters", settings.warmups},
      {"iterations", settings.iterations},
      {"aggregated_iterations", settings.grouped},
      {"validation", settings.checks},
      {"graph", settings.graph_launches},
      {"blocking_collectives", bool_as_text(settings.blocking > 0)},
      {"per_iter_timing", bool_as_text(settings.shows_iterations)},
      {"per_iter_skip", settings.skipped_iterations},
      {"parallel_init", bool_as_text(settings.parallel_init)},
      {"medium", to_json_value(table.run.medium)},
      {"epilogue", to_json_value(label_value(table.run, kEpilogueLabel))},
      {"devices", devices}};
}

Json test_iterations(const IterationTimes& iterations, int skipped) {
  const IterationSummary summary = summarize_iterations(iterations, skipped);
  Json json{
      {"skipped_iterations", skipped}, {"min_us", summary.min},         {"max_us", summary.max},
      {"avg_us", summary.mean},        {"p50_us", summary.p50},         {"p95_us", summary.p95},
      {"p99_us", summary.p99},         {"stdev_us", summary.deviation}, {"cv_pct", summary.deviation_percent},
      {"times_us", summary.times}};
  if (iterations.by_process.size() > 1) json["per_process_max_times_us"] = iterations.by_process;
  return json;
}

Json test_result(const BenchTableSettings& settings, const BenchRow& row) {
  Json json{{"size", row.cells.front().point.bytes},
            {"count", row.count},
            {"type", row.type},
            {"redop", row.redop},
            {"root", fmt::format("{:6}", row.root)}};
  for (const auto& [point, iterations] : row.cells) {
    const std::string placement(name_of(point.placement));
    json[placement] = {{settings.enqueue_as_time ? "cpu_time" : "time", printed_time(settings, point)},
                       {"alg_bw", point.algbw_gbs},
                       {"bus_bw", point.busbw_gbs.value_or(0)},
                       {"nwrong", point.wrong ? Json(static_cast<double>(*point.wrong)) : Json()}};
    if (settings.shows_iterations)
      json[placement + "_per_iter"] = test_iterations(iterations, settings.skipped_iterations);
  }
  json["actual_iterations"] = settings.iterations;
  json["experiment_name"] = "";
  return json;
}

}  // namespace

std::string render_test_json(const BenchTable& table, bool has_ended,
                             const std::optional<std::string>& failure) {
  constexpr int kTheirVersion = 3;
  Strings arguments{table.program()};
  arguments.insert(arguments.end(), table.settings.arguments.begin(), table.settings.arguments.end());
  Strings environment;
  for (const Setting& setting : table.run.settings) environment.push_back(setting.name + "=" + setting.value);
  Json json{{"version", kTheirVersion},
            {"start_time", table.start_time},
            {"args", arguments},
            {"env", environment},
            {"nccl_version", nccl_version_code(table.run.library)},
            {"config", test_configuration(table)},
            {"results", Json::array()}};
  for (const BenchRow& row : table.rows) json["results"].push_back(test_result(table.settings, row));
  if (has_ended && !failure) {
    json["out_of_bounds"] = {{"count", table.failed_checks},
                             {"okay", bool_as_text(table.failed_checks == 0)}};
    json["average_bus_bandwidth"] = {
        {"bandwidth", table.average_busbw()},
        {"okay", table.settings.min_busbw_gbs ? bool_as_text(table.is_fast_enough()) : "unchecked"}};
  }
  if (has_ended) {
    json["errors"] = Strings{failure.value_or("")};
    json["end_time"] = local_time();
  }
  return dump_json(json);
}

}  // namespace commroof::report
