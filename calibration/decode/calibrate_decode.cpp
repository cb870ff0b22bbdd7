#include "calibrate_decode.hpp"

#include <algorithm>

#include "../generated_header.hpp"
#include "all_reduce_table.hpp"
#include "exchange_fit.hpp"
#include "fit.hpp"
#include "headers.hpp"
#include "render/document.hpp"
#include "scatter.hpp"
#include "stats/quantiles.hpp"
#include "util/files.hpp"

namespace commroof::calibration {
namespace {

struct Validation {
  PredictedPoints fitted;
  PredictedPoints by_pair;
  PredictedPoints by_model;
  PredictedPoints by_system;

  /// The bands are drawn from the two harsher tests together.
  [[nodiscard]] PredictedPoints for_bands() const {
    PredictedPoints points = by_model;
    points.insert(points.end(), by_system.begin(), by_system.end());
    return points;
  }
};

render::Table empty_error_table(const char* what) {
  return {.columns = {{what, "", render::kLeft},
                      {"Points"},
                      {"Mean error"},
                      {"Median error"},
                      {"Bias"},
                      {"In the band"}}};
}

void add_error_row(render::Table& table, const std::string& what, const PredictedPoints& points,
                   const Validation& validation) {
  if (points.empty()) return;
  const FitErrors errors = errors_of(points);
  const auto covered = static_cast<double>(covered_points(points, validation.for_bands()));
  table.rows.push_back({what, fmt::format("{}", points.size()), as_percent(errors.mean),
                        as_percent(errors.median), fmt::format("{:+.0f}%", 100 * errors.bias),
                        as_percent(covered / static_cast<double>(points.size()))});
}

void add_error_tables(render::Document& document, const Validation& validation, std::size_t points_of_tp) {
  render::Table overall = empty_error_table("Left out of the fit");
  render::Table choices{
      .columns = {
          {"Left out of the fit", "", render::kLeft}, {"Cases"}, {"The predicted best"}, {"Always TP"}}};
  for (const auto& [name, points] : {std::pair{"Each model", &validation.by_model},
                                     {"Each system", &validation.by_system},
                                     {"Each pair of model and system", &validation.by_pair},
                                     {"Nothing", &validation.fitted}}) {
    const auto wide = points->begin() + static_cast<std::ptrdiff_t>(points_of_tp);
    add_error_row(overall, name, *points, validation);
    add_error_row(overall, fmt::format("{}: points.tsv", name), {points->begin(), wide}, validation);
    add_error_row(overall, fmt::format("{}: wide.tsv", name), {wide, points->end()}, validation);
    const SplitChoices made = split_choices_of(*points);
    choices.rows.push_back({name, std::to_string(made.cases), std::to_string(made.predicted_well),
                            std::to_string(made.tp_does_well)});
  }
  std::map<std::string, PredictedPoints> pairs;
  for (const PredictedPoint& point : validation.by_model) pairs[point.measured->pair()].push_back(point);
  render::Table of_pairs = empty_error_table("With its model left out");
  for (const auto& [name, points] : pairs) add_error_row(of_pairs, name, points, validation);
  document.add(std::move(overall));
  document.add(std::move(of_pairs));
  document.add(std::move(choices));
}

void add_spread(render::Document& document, const char* what, const std::vector<double>& errors) {
  if (errors.empty()) return;
  document.add_paragraph(fmt::format("At the {} {}, the median error is {}, and 9 in 10 are within {}.",
                                     errors.size(), what, as_percent(stats::median(errors)),
                                     as_percent(stats::quantile(errors, 0.9))));
}

}  // namespace

std::string calibrate_decode(const std::string& data, const std::string& models,
                             const std::string& checkout) {
  const AllReduceTable table = condense_all_reduces(data + "/allreduce-latency.tsv");
  const ExchangeFit exchange = fit_expert_exchange(data + "/dispatch-latency.tsv");
  const CommEvidence comm{table.rows, exchange.constants};
  MeasuredTpots measured = read_measured_tpots(data + "/points.tsv", models, comm);
  const std::size_t points_of_tp = measured.size();
  std::ranges::move(read_measured_tpots(data + "/wide.tsv", models, comm), std::back_inserter(measured));
  const decode::FittedConstants constants = fit(measured);
  const Validation validation{
      predictions_of(measured, constants), hold_out_each(measured, &MeasuredTpot::pair),
      hold_out_each(measured, &MeasuredTpot::model), hold_out_each(measured, &MeasuredTpot::system)};
  const std::vector<decode::MeasuredKind> kinds = kinds_of(measured);
  const decode::Calibration calibration{constants, exchange.constants, bands_of(validation.for_bands()),
                                        kinds};

  make_writable_folder(checkout + "/src/decode/fitted");
  make_writable_folder(checkout + "/docs/reference");
  write_file_atomically(checkout + "/src/decode/fitted/calibration.hpp", calibration_header(calibration));
  write_file_atomically(checkout + "/src/decode/fitted/published_times.hpp",
                        published_times_header(table.rows));
  write_file_atomically(checkout + "/docs/reference/decode-fit.svg",
                        draw_scatter(validation.by_model, calibration.bands));

  render::Document document{.title = "Calibration"};
  add_error_tables(document, validation, points_of_tp);
  add_spread(document, "all-reduce times between the table's sizes", table.errors);
  add_spread(document, "times of DeepEP", exchange.errors);
  return render::render_markdown(document);
}

}  // namespace commroof::calibration
