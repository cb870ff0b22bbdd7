#include "fit.hpp"

#include <cminpack.h>

#include <cmath>

#include "util/error.hpp"

namespace commroof::calibration {
namespace {

/// The unknowns are logarithms of the ratios to the priors, which keeps every constant positive.
decode::Constants constants_at(const double* logarithms) {
  decode::Constants constants{};
  for (const Unknown& unknown : kUnknowns)
    constants.*unknown.member = unknown.prior * std::exp(*logarithms++);
  return constants;
}

/// Its square is the soft L1 loss, so that a run with speculative decoding cannot drag the fit along.
double softened(double residual) {
  constexpr double kScale = 0.1;
  return std::copysign(kScale * std::sqrt(2 * (std::hypot(1, residual / kScale) - 1)), residual);
}

int residuals_at(void* context, int /*count*/, int unknowns, const double* logarithms, double* residuals,
                 int /*purpose*/) {
  constexpr double kPullOfPrior = 0.3;
  const decode::Constants constants = constants_at(logarithms);
  for (const Observation& observation : **static_cast<const Observations**>(context))
    *residuals++ = softened(std::log(observation.predicted_ms(constants) / observation.tpot_ms));
  for (int i = 0; i < unknowns; ++i) *residuals++ = kPullOfPrior * logarithms[i];
  return 0;
}

}  // namespace

decode::Constants fit(const Observations& observations) {
  constexpr double kTolerance = 1e-9;
  const std::size_t unknowns = kUnknowns.size();
  const std::size_t count = observations.size() + unknowns;
  std::vector<double> logarithms(unknowns);
  std::vector<double> residuals(count);
  std::vector<int> pivots(unknowns);
  std::vector<double> scratch((count * unknowns) + (5 * unknowns) + count);
  const Observations* context = &observations;
  const int outcome = lmdif1(residuals_at, static_cast<void*>(&context), static_cast<int>(count),
                             static_cast<int>(unknowns), logarithms.data(), residuals.data(), kTolerance,
                             pivots.data(), scratch.data(), static_cast<int>(scratch.size()));
  constexpr int kOutOfSteps = 5;
  if (outcome <= 0 || outcome == kOutOfSteps) throw InputError("the fit does not converge on these points.");
  return constants_at(logarithms.data());
}

}  // namespace commroof::calibration
