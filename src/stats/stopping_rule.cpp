#include "stats/stopping_rule.hpp"

#include <numeric>

#include "stats/quantiles.hpp"

namespace commroof::stats {

bool StoppingRule::is_met(const std::vector<double>& samples, int operations_per_sample) const {
  const auto interval = median_interval(samples);
  if (!interval) return false;
  if (interval->high - interval->low <= precision * median(samples)) return true;
  const double spent_s = std::accumulate(samples.begin(), samples.end(), 0.0) * operations_per_sample;
  const double operations = static_cast<double>(samples.size()) * operations_per_sample;
  return (spent_s >= budget_s || operations >= max_operations) && samples.size() >= min_samples;
}

}  // namespace commroof::stats
