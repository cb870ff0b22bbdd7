#include "tuning/search/speedup.hpp"

#include <algorithm>
#include <cmath>

#include "stats/difference.hpp"

namespace commroof::tuning {
namespace {

stats::Estimate saving_of(const std::vector<double>& before, const std::vector<double>& after,
                          Pairing pairing, double alpha) {
  return pairing == Pairing::same_processes ? stats::difference_of_pairs(after, before, alpha).value()
                                            : stats::difference_of_means(after, before, alpha).value();
}

double mean_time_at(const PointsByProcess& processes, std::size_t size) {
  double sum_us = 0;
  for (const std::vector<Point>& points : processes) sum_us += points.at(size).time_us;
  return sum_us / static_cast<double>(processes.size());
}

}  // namespace

Point median_point(const Trial& wanted, const std::vector<Trial>& trials, const std::vector<Point>& points) {
  std::vector<const Point*> own;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (trials[i] == wanted) own.push_back(&points.at(i));
  }
  std::ranges::sort(own, {}, &Point::time_us);
  return *own.at(own.size() / 2);
}

double mean_log_time(const CallMix& mix, const std::vector<Point>& points) {
  double sum = 0;
  for (std::size_t size = 0; size < points.size(); ++size)
    sum += (mix.empty() ? 1 : mix.at(size).weight) * std::log(points[size].time_us);
  return mix.empty() ? sum / static_cast<double>(points.size()) : sum;
}

Speedup speedup_of(const CallMix& mix, const PointsByProcess& before, const PointsByProcess& after,
                   Pairing pairing, std::optional<std::size_t> size, double alpha) {
  const auto scores = [&](const PointsByProcess& processes) {
    std::vector<double> all;
    for (const std::vector<Point>& own : processes)
      all.push_back(size ? std::log(own.at(*size).time_us) : mean_log_time(mix, own));
    return all;
  };
  const stats::Estimate saved = saving_of(scores(before), scores(after), pairing, alpha);
  // With few processes, the interval can be wider than a double can hold.
  const auto as_factor = [](double logarithm) { return std::exp(std::clamp(logarithm, -20.0, 20.0)); };
  return {as_factor(saved.value), as_factor(saved.low), as_factor(saved.high)};
}

std::optional<StepGain> step_gain_of(const CallMix& mix, const PointsByProcess& before,
                                     const PointsByProcess& after, Pairing pairing) {
  if (mix.empty()) return std::nullopt;
  std::vector<double> exposed_calls;
  double all_exposed_us = 0;
  for (std::size_t size = 0; size < mix.size(); ++size) {
    const TunedCall& call = mix[size];
    if (!call.exposed_us || !(call.transfer_us > 0)) return std::nullopt;
    const double calls = call.calls * std::min(*call.exposed_us / call.transfer_us, 1.0);
    const double saved_us = mean_time_at(before, size) - mean_time_at(after, size);
    // A size cannot save more than it costs the job.
    exposed_calls.push_back(calls * saved_us > *call.exposed_us ? *call.exposed_us / saved_us : calls);
    all_exposed_us += *call.exposed_us;
  }
  const auto step_times = [&](const PointsByProcess& processes) {
    std::vector<double> times(processes.size());
    for (std::size_t process = 0; process < times.size(); ++process) {
      for (std::size_t size = 0; size < mix.size(); ++size)
        times[process] += exposed_calls[size] * processes[process].at(size).time_us;
    }
    return times;
  };
  const stats::Estimate saved = saving_of(step_times(before), step_times(after), pairing, kTuneAlpha);
  return StepGain{std::min(saved.value, all_exposed_us), std::min(saved.low, all_exposed_us),
                  std::min(saved.high, all_exposed_us)};
}

}  // namespace commroof::tuning
