#pragma once

#include <functional>

#include "measured_tpots.hpp"

namespace commroof::calibration {

struct PredictedPoint {
  const MeasuredTpot* measured;
  double predicted_ms;
  double alone_ms;                ///< This is predicted for one of its requests on its own.
  std::vector<decode::Gap> gaps;  ///< These are the ways in which it is unlike all points of the fit.

  [[nodiscard]] bool has_experts() const { return measured->kind().has_experts; }
  [[nodiscard]] double ratio() const { return measured->tpot_ms / predicted_ms; }
};
using PredictedPoints = std::vector<PredictedPoint>;

/// Predicts the points of each group by a fit to all other groups. The result keeps the points' order.
PredictedPoints hold_out_each(const MeasuredTpots& measured,
                              const std::function<std::string(const MeasuredTpot&)>& group_of);

PredictedPoints predictions_of(const MeasuredTpots& measured, const decode::FittedConstants& constants);

/// They are relative to the measured times.
struct FitErrors {
  double mean;
  double median;
  double bias;  ///< This is the median with its sign: above 0, the prediction is too slow.
};
FitErrors errors_of(const PredictedPoints& points);

decode::ErrorBands bands_of(const PredictedPoints& held_out);

/// Counts the points within bands that are drawn from other models' errors alone.
std::size_t covered_points(const PredictedPoints& points, const PredictedPoints& held_out);

/// The cases in which several splits of the same GPUs were measured under the same load.
struct SplitChoices {
  std::size_t cases = 0;
  // In these, the chosen split's TPOT is within 10% of the best one's.
  std::size_t predicted_well = 0;
  std::size_t tp_does_well = 0;
};
SplitChoices split_choices_of(const PredictedPoints& points);

}  // namespace commroof::calibration
