#include "fit.hpp"

#include <cminpack.h>

#include <cmath>

#include "util/error.hpp"

namespace commroof::calibration {
namespace {

/// The parameters are logarithms of the ratios to the priors, which keeps every constant positive.
decode::FittedConstants constants_at(const double* logarithms) {
  decode::FittedConstants constants{};
  for (const FitParameter& parameter : kFitParameters)
    constants.*parameter.member = parameter.prior * std::exp(*logarithms++);
  return constants;
}

/// Its square is the soft L1 loss, so that a run with speculative decoding cannot drag the fit along.
double softened(double residual) {
  constexpr double kScale = 0.1;
  return std::copysign(kScale * std::sqrt(2 * (std::hypot(1, residual / kScale) - 1)), residual);
}

int residuals_at(void* context, int /*count*/, int parameters, const double* logarithms, double* residuals,
                 int /*purpose*/) {
  constexpr double kPullOfPrior = 0.3;
  const decode::FittedConstants constants = constants_at(logarithms);
  for (const MeasuredTpot& point : **static_cast<const MeasuredTpots**>(context))
    *residuals++ = softened(std::log(point.predicted_ms(constants) / point.tpot_ms));
  for (int i = 0; i < parameters; ++i) *residuals++ = kPullOfPrior * logarithms[i];
  return 0;
}

}  // namespace

decode::FittedConstants fit(const MeasuredTpots& measured) {
  constexpr double kTolerance = 1e-9;
  const std::size_t parameters = kFitParameters.size();
  const std::size_t count = measured.size() + parameters;
  std::vector<double> logarithms(parameters);
  std::vector<double> residuals(count);
  std::vector<int> pivots(parameters);
  std::vector<double> scratch((count * parameters) + (5 * parameters) + count);
  const MeasuredTpots* context = &measured;
  const int outcome = lmdif1(residuals_at, static_cast<void*>(&context), static_cast<int>(count),
                             static_cast<int>(parameters), logarithms.data(), residuals.data(), kTolerance,
                             pivots.data(), scratch.data(), static_cast<int>(scratch.size()));
  constexpr int kOutOfSteps = 5;
  if (outcome <= 0 || outcome == kOutOfSteps) throw InputError("the fit does not converge on these points.");
  return constants_at(logarithms.data());
}

}  // namespace commroof::calibration
