#include "validation.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "fit.hpp"
#include "stats/difference.hpp"
#include "stats/quantiles.hpp"
#include "util/error.hpp"

namespace commroof::calibration {
namespace {

/// One model's errors go together, so a band holds fewer of a new model's points than of those that it was
/// drawn from. It is therefore drawn a little wider than it promises.
constexpr double kShareInBand = 0.945;

PredictedPoints points_where(const PredictedPoints& points, const auto& holds) {
  PredictedPoints kept;
  std::ranges::copy_if(points, std::back_inserter(kept), holds);
  return kept;
}

/// Where no point is of the wanted kind, all of them stand in.
decode::ErrorBand band_of(const PredictedPoints& all, const auto& is_wanted) {
  const PredictedPoints wanted = points_where(all, is_wanted);
  std::vector<double> ratios;
  for (const PredictedPoint& point : wanted.empty() ? all : wanted) ratios.push_back(point.ratio());
  return {stats::quantile(ratios, (1 - kShareInBand) / 2), stats::quantile(ratios, (1 + kShareInBand) / 2)};
}

bool has_long_prompts(const PredictedPoint& point) {
  return decode::has_long_prompts(point.measured->load.workload);
}

bool is_inside(const PredictedPoint& point, const decode::ErrorBands& bands) {
  const decode::ErrorBand band = bands.of_tpot(point.has_experts(), point.measured->load.workload, point.gaps,
                                               point.alone_ms / point.predicted_ms);
  return point.ratio() >= band.low && point.ratio() <= band.high;
}

}  // namespace

PredictedPoints hold_out_each(const MeasuredTpots& measured,
                              const std::function<std::string(const MeasuredTpot&)>& group_of) {
  std::set<std::string> groups;
  for (const MeasuredTpot& one : measured) groups.insert(group_of(one));
  if (groups.size() < 2)
    throw InputError("leaving out models and systems in turn takes at least two of each.");
  PredictedPoints points(measured.size());
  for (const std::string& group : groups) {
    MeasuredTpots others;
    std::ranges::copy_if(measured, std::back_inserter(others),
                         [&](const MeasuredTpot& one) { return group_of(one) != group; });
    const decode::FittedConstants constants = fit(others);
    const std::vector<decode::MeasuredKind> kinds = kinds_of(others);
    for (std::size_t i = 0; i < measured.size(); ++i) {
      const MeasuredTpot& one = measured[i];
      if (group_of(one) != group) continue;
      points[i] = {&one, one.predicted_ms(constants), decode::tpot_alone_ms(one.load, constants),
                   decode::gaps_of(*one.setup, one.load.deployment.split, one.load.workload, kinds)};
    }
  }
  return points;
}

PredictedPoints predictions_of(const MeasuredTpots& measured, const decode::FittedConstants& constants) {
  PredictedPoints points;
  for (const MeasuredTpot& one : measured)
    points.push_back({&one, one.predicted_ms(constants), decode::tpot_alone_ms(one.load, constants), {}});
  return points;
}

FitErrors errors_of(const PredictedPoints& points) {
  std::vector<double> errors;
  std::vector<double> sizes;
  for (const PredictedPoint& point : points) {
    errors.push_back((1 / point.ratio()) - 1);
    sizes.push_back(std::abs(errors.back()));
  }
  return {stats::mean(sizes), stats::median(sizes), stats::median(errors)};
}

decode::ErrorBands bands_of(const PredictedPoints& held_out) {
  const auto usual_band = [&](bool has_experts) {
    return band_of(held_out, [&](const PredictedPoint& point) {
      return point.gaps.empty() && !has_long_prompts(point) && point.has_experts() == has_experts;
    });
  };
  return {usual_band(false), usual_band(true), band_of(held_out, has_long_prompts)};
}

std::size_t covered_points(const PredictedPoints& points, const PredictedPoints& held_out) {
  std::map<std::string, decode::ErrorBands> without_model;
  return static_cast<std::size_t>(std::ranges::count_if(points, [&](const PredictedPoint& point) {
    const std::string& model = point.measured->model;
    if (!without_model.contains(model)) {
      without_model.emplace(model, bands_of(points_where(held_out, [&](const PredictedPoint& other) {
                              return other.measured->model != model;
                            })));
    }
    return is_inside(point, without_model.at(model));
  }));
}

SplitChoices split_choices_of(const PredictedPoints& points) {
  constexpr double kNearlyAsFast = 1.1;
  std::map<std::string, PredictedPoints> cases;
  for (const PredictedPoint& point : points) {
    const MeasuredTpot& one = *point.measured;
    cases[fmt::format("{} {} {} {} {} {} {}", one.pair(), name_of(one.setup->engine),
                      name_of(one.setup->weights), one.load.deployment.split.gpus(), one.workload.batch,
                      one.workload.input_tokens, one.workload.output_tokens)]
        .push_back(point);
  }
  SplitChoices choices;
  for (const auto& [name, splits] : cases) {
    if (splits.size() < 2) continue;
    const auto measured_ms = [](const PredictedPoint& point) { return point.measured->tpot_ms; };
    const double good_ms = kNearlyAsFast * measured_ms(std::ranges::min(splits, {}, measured_ms));
    ++choices.cases;
    if (measured_ms(std::ranges::min(splits, {}, &PredictedPoint::predicted_ms)) <= good_ms)
      ++choices.predicted_well;
    const auto is_good_tp = [&](const PredictedPoint& point) {
      return point.measured->load.deployment.split.is_tp_alone() && measured_ms(point) <= good_ms;
    };
    if (std::ranges::any_of(splits, is_good_tp)) ++choices.tp_does_well;
  }
  return choices;
}

}  // namespace commroof::calibration
