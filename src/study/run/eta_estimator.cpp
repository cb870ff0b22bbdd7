#include "study/run/eta_estimator.hpp"

#include <algorithm>

namespace commroof::study {

void EtaEstimator::finish_step(Seconds elapsed_in_all) {
  finished_ = std::min(finished_ + 1, steps_.size());
  elapsed_ = elapsed_in_all;
}

double EtaEstimator::fraction_done() const {
  return finished_ == steps_.size() ? 1 : expected(0, finished_) / expected(0, steps_.size());
}

Seconds EtaEstimator::time_left() const {
  // As if a fifth of the job had already gone to plan, so that the first steps do not swing the estimate.
  const Seconds prior = expected(0, steps_.size()) / 5;
  if (prior <= Seconds::zero()) return {};
  return expected(finished_, steps_.size()) * ((elapsed_ + prior) / (expected(0, finished_) + prior));
}

Seconds EtaEstimator::expected(std::size_t from, std::size_t to) const {
  Seconds total{};
  for (std::size_t i = from; i < to; ++i) total += steps_[i];
  return total;
}

}  // namespace commroof::study
