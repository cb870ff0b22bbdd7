#include "measured_tpots.hpp"

#include <set>

#include "readers/csv_table.hpp"
#include "readers/models/files.hpp"
#include "util/error.hpp"

namespace commroof::calibration {
namespace {

Model read_model_with_architecture(const std::string& path) {
  auto model = readers::find_model(path, std::nullopt);
  if (!model) throw InputError(fmt::format("there is no {}.", path));
  if (!model->architecture) throw InputError(fmt::format("{}: {}.", path, model->why_no_architecture));
  return *model;
}

/// The source omits the KV cache's type. Its runs were tuned for speed, so they may not use the default.
Precision assumed_cache_precision(Precision weights) {
  return weights == Precision::fp8 || weights == Precision::fp4 ? Precision::fp8 : Precision::bf16;
}

MeasuredTpot measured_tpot_in(const readers::TsvRow& row, const Model& model, const CommEvidence& comm) {
  const auto weights = require_name<Precision>(row.text("precision"));
  const auto setup = std::make_shared<const decode::ServingSetup>(
      decode::ServingSetup{.model = model,
                           .gpu = hardware::system_named(row.text("system")),
                           .engine = require_name<decode::Engine>(row.text("engine")),
                           .weights = weights,
                           .cache = assumed_cache_precision(weights)});
  const auto degree = [&](const char* name) { return row.cells.contains(name) ? row.count(name) : 1; };
  const decode::Split split{.tp = row.count("tp"), .dp = degree("dp"), .ep = degree("ep")};
  if (!split.is_consistent() || (split.ep > 1 && !decode::has_experts(model)))
    throw InputError("its tp, dp and ep contradict each other or the model.");
  const decode::DecodeWorkload workload{row.count("batch"), row.count("input_tokens"),
                                        row.count("output_tokens")};
  decode::CommPrices prices(*setup, comm.all_reduces, comm.exchange);
  const decode::Forecast forecast = decode::forecast_of(prices, split, workload);
  if (!forecast.prediction)
    throw InputError(fmt::format("there are no times of the collectives of {}.", describe_split(split)));
  return {row.text("model"), setup, workload, decode::replica_load_of(*setup, forecast),
          row.positive("tpot_ms")};
}

}  // namespace

decode::MeasuredKind MeasuredTpot::kind() const {
  return {system(), setup->engine, setup->weights, decode::has_experts(setup->model),
          load.deployment.split.has_dp_attention()};
}

MeasuredTpots read_measured_tpots(const std::string& path, const std::string& models,
                                  const CommEvidence& comm) {
  std::map<std::string, Model> known;
  MeasuredTpots measured;
  readers::read_tsv(path, [&](const readers::TsvRow& row) {
    const std::string& name = row.text("model");
    if (!known.contains(name))
      known.emplace(name, read_model_with_architecture(fmt::format("{}/{}.json", models, name)));
    measured.push_back(measured_tpot_in(row, known.at(name), comm));
  });
  return measured;
}

std::vector<decode::MeasuredKind> kinds_of(const MeasuredTpots& measured) {
  std::set<decode::MeasuredKind> kinds;
  for (const MeasuredTpot& one : measured) kinds.insert(one.kind());
  return {kinds.begin(), kinds.end()};
}

}  // namespace commroof::calibration
