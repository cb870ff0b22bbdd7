#include "observations.hpp"

#include "readers/csv_table.hpp"
#include "readers/models/files.hpp"
#include "util/error.hpp"

namespace commroof::calibration {
namespace {

Model understood_model(const std::string& path) {
  auto model = readers::find_model(path, std::nullopt);
  if (!model) throw InputError(fmt::format("there is no {}.", path));
  if (!model->architecture) throw InputError(fmt::format("{}: {}", path, model->why_unknown));
  return *model;
}

/// The source does not record it. Its runs were tuned for speed, so they are not taken to use the default.
Precision assumed_cache_precision(Precision weights) {
  return weights == Precision::fp8 || weights == Precision::fp4 ? Precision::fp8 : Precision::bf16;
}

Observation observation_in(const readers::TsvRow& row, const Model& model,
                           std::span<const decode::PublishedTimes> table) {
  const decode::System& system = decode::system_named(row.text("system"));
  const auto engine = require_name<decode::Engine>(row.text("engine"));
  const auto weights = require_name<Precision>(row.text("precision"));
  const int tp = row.count("tp");
  decode::Load load{row.count("batch"), row.count("input_tokens"), row.count("output_tokens")};
  const decode::Work work =
      decode::work_of(model, {&system, tp, weights, assumed_cache_precision(weights)}, load);
  load.batch = decode::running_batch(decode::memory_of(work, system, load), load);
  const decode::Curves curves = decode::published_curves(system, decode::kernel_of(engine), table);
  const auto communication = decode::communication_of(model, tp, load, curves, curves);
  if (!communication)
    throw InputError(fmt::format("there are no all-reduce times of {} on {} GPUs.", system.name, tp));
  return {row.text("model"), &system, engine, load, work, *communication, row.positive("tpot_ms")};
}

}  // namespace

Observations read_observations(const std::string& path, const std::string& models,
                               std::span<const decode::PublishedTimes> table) {
  std::map<std::string, Model> known;
  Observations observations;
  readers::read_tsv(path, [&](const readers::TsvRow& row) {
    const std::string& name = row.text("model");
    if (!known.contains(name)) known.emplace(name, understood_model(fmt::format("{}/{}.json", models, name)));
    observations.push_back(observation_in(row, known.at(name), table));
  });
  return observations;
}

}  // namespace commroof::calibration
