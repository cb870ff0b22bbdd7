#include "stats/stopping_rule.hpp"

#include <numeric>

#include "stats/quantiles.hpp"

namespace commroof::stats {

bool StoppingRule::is_met(const std::vector<double>& samples, int operations_per_sample) const {
  // Short operations drift between processes by far more than the interval, so more would be false precision.
  constexpr double kMaxOperations = 1500;
  // Slow operations get this many samples to tighten, however long they take: 12 is the fewest whose
  // interval leaves out two outliers on each side.
  constexpr std::size_t kMinSamples = 12;
  const auto interval = median_interval(samples);
  if (!interval) return false;
  if (interval->high - interval->low <= precision * median(samples)) return true;
  const double spent_s = std::accumulate(samples.begin(), samples.end(), 0.0) * operations_per_sample;
  const double operations = static_cast<double>(samples.size()) * operations_per_sample;
  return (spent_s >= budget_s || operations >= kMaxOperations) && samples.size() >= kMinSamples;
}

}  // namespace commroof::stats
