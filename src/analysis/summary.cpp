#include "analysis/summary.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "analysis/link_traffic.hpp"
#include "stats/line_fit.hpp"
#include "stats/quantiles.hpp"

namespace commroof::analysis {
namespace {

/// The last crossing below the peak, so that an early spike does not count; interpolated on log size.
std::optional<Bytes> half_peak_size(const std::vector<Point>& curve, std::size_t peak) {
  const double half = curve[peak].algbw_gbs / 2;
  for (std::size_t i = peak; i > 0; --i) {
    const Point& below = curve[i - 1];
    const Point& above = curve[i];
    if (below.algbw_gbs >= half) continue;
    const double way = (half - below.algbw_gbs) / (above.algbw_gbs - below.algbw_gbs);
    const auto low = static_cast<double>(below.bytes);
    return static_cast<Bytes>(std::llround(low * std::pow(static_cast<double>(above.bytes) / low, way)));
  }
  return std::nullopt;
}

/// Needs both ends of the curve: without a latency-bound part alpha is noise, and without a bandwidth-bound
/// one B is.
std::optional<CostModel> fit_cost_model(const std::vector<Point>& curve) {
  constexpr std::size_t kMinSizes = 4;
  std::vector<stats::Observation> observations;
  for (const Point& point : curve) {
    if (point.time_us > 0) observations.push_back({static_cast<double>(point.bytes), point.time_us});
  }
  const auto line = observations.size() >= kMinSizes ? stats::fit_line_relative(observations) : std::nullopt;
  if (!line || line->intercept < line->slope * observations.front().x ||
      line->intercept > line->slope * observations.back().x || !(line->slope > 0)) {
    return std::nullopt;
  }
  std::vector<double> errors;
  errors.reserve(observations.size());
  for (const auto& [bytes, time_us] : observations)
    errors.push_back(std::abs((line->at(bytes) / time_us) - 1));
  const auto worst = static_cast<std::size_t>(std::ranges::max_element(errors) - errors.begin());
  return CostModel{.alpha_us = line->intercept,
                   .algbw_gbs = bandwidth_gbs(1, line->slope),
                   .median_error = stats::median(errors),
                   .worst_error = errors[worst],
                   .worst_bytes = static_cast<Bytes>(observations[worst].x)};
}

}  // namespace

std::vector<Point> curve_of(const Run& run) {
  const bool has_out_of_place =
      std::ranges::find(run.points, Placement::out_of_place, &Point::placement) != run.points.end();
  const Placement placement = has_out_of_place ? Placement::out_of_place : Placement::in_place;
  std::vector<Point> curve;
  for (const Point& point : run.points) {
    if (point.bytes > 0 && point.placement == placement) curve.push_back(point);
  }
  std::ranges::stable_sort(curve, {}, &Point::bytes);
  return curve;
}

std::optional<Point> last_launch_bound_point(const Run& run) {
  constexpr double kBoundShare = 0.85;
  // Beyond this the launch queue may fill, and then the host waits for the GPU, not the other way round.
  constexpr int kMaxQueued = 256;
  if (run.medium == Medium::time_sliced_gpu) return std::nullopt;
  std::optional<Point> last;
  int bound = 0;
  int seen = 0;
  for (const Point& point : curve_of(run)) {
    ++seen;
    if (point.operations_per_sample > kMaxQueued || !(point.enqueue_us >= kBoundShare * point.time_us))
      continue;
    if (2 * ++bound > seen) last = point;
  }
  return last;
}

Summary summarize(const Run& run, Bytes floor_limit) {
  const std::vector<Point> curve = curve_of(run);
  if (curve.empty() || run.medium == Medium::time_sliced_gpu || has_sizes_of_job(run)) return {};

  const auto peak = std::ranges::max_element(curve, {}, [](const Point& p) {
    return std::tuple(p.busbw_gbs, p.algbw_gbs, bandwidth_gbs(p.bytes, p.time_us));
  });
  Summary summary{.min_time_us = std::ranges::min_element(curve, {}, &Point::time_us)->time_us,
                  .peak = *peak,
                  .peak_link_gbs = link_gbs(run, *peak),
                  .half_peak_bytes = half_peak_size(curve, static_cast<std::size_t>(peak - curve.begin())),
                  .fit = fit_cost_model(curve)};
  std::vector<double> small_times;
  for (const Point& point : curve) {
    if (point.bytes <= floor_limit) small_times.push_back(point.time_us);
  }
  if (!small_times.empty()) summary.floor_us = stats::median(small_times);
  return summary;
}

}  // namespace commroof::analysis
