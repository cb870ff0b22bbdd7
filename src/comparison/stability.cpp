#include "comparison/stability.hpp"

#include <algorithm>
#include <cmath>

#include "stats/difference.hpp"
#include "stats/quantiles.hpp"

namespace commroof::comparison {
namespace {

/// A time this many times the usual one is a spike.
constexpr double kSpike = 1.25;
/// The tests for drift and for load each get half of the false-alarm budget.
constexpr double kAlphaOfEach = 0.025;

std::optional<Stability::Effect> as_effect(const std::optional<stats::Estimate>& estimate, double scale) {
  if (!estimate) return std::nullopt;
  return Stability::Effect{std::expm1(estimate->value * scale), std::expm1(estimate->low * scale),
                           std::expm1(estimate->high * scale)};
}

std::vector<Bytes> recurring_spikes(const RepeatTimesBySize& times) {
  std::vector<Bytes> sizes;
  for (auto size = times.begin(); std::next(size) != times.end(); ++size) {
    std::size_t count = 0;
    for (std::size_t i = 0; i < size->second.size(); ++i)
      count += size->second[i] > kSpike * std::next(size)->second[i] ? 1U : 0U;
    if (3 * count >= 2 * size->second.size()) sizes.push_back(size->first);
  }
  return sizes;
}

bool was_loaded(const Repeat& repeat) {
  constexpr double kLoadedPercent = 25;
  return repeat.gpu_processes > 0 || repeat.cpu_busy_percent >= kLoadedPercent;
}

}  // namespace

std::optional<Stability> stability_of(const Run& run) {
  const RepeatTimesBySize times =
      run.points.empty() ? RepeatTimesBySize{} : times_of(run, run.points.front().placement);
  if (run.repeats.size() < 3 || times.empty()) return std::nullopt;
  Stability stability{.recurring = recurring_spikes(times)};
  std::vector<double> starts;
  std::vector<double> log_levels;
  std::array<std::vector<double>, 2> means_by_load;
  for (std::size_t i = 0; i < run.repeats.size(); ++i) {
    std::vector<double> deviations;
    for (const auto& [bytes, all] : times) deviations.push_back(std::log(all[i] / stats::median(all)));
    const double level = stats::median(deviations);
    int& spikes = stability.spikes.emplace_back();
    auto deviation = deviations.begin();
    for (const auto& [bytes, all] : times) {
      if (*deviation++ - std::max(level, 0.0) < std::log(kSpike)) continue;
      ++spikes;
      stability.spiked.push_back(bytes);
    }
    stability.levels.push_back(std::expm1(level));
    log_levels.push_back(level);
    starts.push_back(run.repeats[i].started_s);
    means_by_load.at(was_loaded(run.repeats[i]) ? 1 : 0).push_back(stats::mean(deviations));
  }
  std::ranges::sort(stability.spiked);
  stability.spiked.erase(std::ranges::unique(stability.spiked).begin(), stability.spiked.end());
  stability.spread = stats::standard_deviation(log_levels);
  stability.drift =
      as_effect(stats::slope_of(starts, log_levels, kAlphaOfEach), starts.back() - starts.front());
  const auto& [quiet, loaded] = means_by_load;
  stability.loaded_repeats = static_cast<int>(loaded.size());
  if (!quiet.empty() && !loaded.empty())
    stability.of_load = as_effect(stats::difference_of_means(quiet, loaded, kAlphaOfEach), 1);
  return stability;
}

}  // namespace commroof::comparison
