#include "stats/stopping_rule.hpp"

#include <numeric>

#include "stats/quantiles.hpp"

namespace commroof::stats {

bool StoppingRule::is_met(const std::vector<double>& samples, double seconds_per_unit) const {
  const auto interval = median_interval(samples);
  if (!interval) return false;
  if (interval->high - interval->low <= precision * median(samples)) return true;
  const double spent_s = std::accumulate(samples.begin(), samples.end(), 0.0) * seconds_per_unit;
  return spent_s >= budget_s && samples.size() >= patience;
}

}  // namespace commroof::stats
