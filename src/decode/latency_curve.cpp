#include "decode/latency_curve.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "analysis/link_budget.hpp"
#include "analysis/link_traffic.hpp"
#include "analysis/summary.hpp"
#include "hardware/gpus.hpp"
#include "stats/quantiles.hpp"

namespace commroof::decode {
namespace {

/// Latency sets an operation's time up to the first size, and bandwidth from the second on.
constexpr Bytes kLatencyBound = 64 * kKiB;
constexpr Bytes kBandwidthBound = kMiB;

double interpolate_us(const LatencyPoint& a, const LatencyPoint& b, Bytes bytes) {
  const double share =
      (static_cast<double>(bytes) - static_cast<double>(a.bytes)) / static_cast<double>(b.bytes - a.bytes);
  return a.time_us + (share * (b.time_us - a.time_us));
}

double latency_floor_us(const std::vector<LatencyPoint>& points) {
  std::vector<double> tiny;
  for (const LatencyPoint& point : points) {
    if (point.bytes <= 2 * kKiB) tiny.push_back(point.time_us);
  }
  if (!tiny.empty()) return stats::median(tiny);
  if (points.front().bytes <= kLatencyBound) return points.front().time_us;
  return points.size() > 1 ? std::max(interpolate_us(points[0], points[1], 0), 0.0) : 0;
}

std::optional<CollectiveTime> time_at_measured_ranks(const LatencyCurve& curve, Bytes bytes) {
  const std::vector<LatencyPoint>& points = curve.points;
  const auto above = std::ranges::lower_bound(points, bytes, {}, &LatencyPoint::bytes);
  const LatencyPoint& near = above == points.end() ? points.back() : *above;
  CollectiveTime timing{
      &curve, bytes, near.time_us, latency_floor_us(points), TimeBasis::extrapolated, near.traffic_multiple};
  if (near.bytes == bytes) {
    timing.basis = TimeBasis::measured;
  } else if (above == points.begin()) {
    if (near.bytes > std::max(kLatencyBound, 2 * bytes)) return std::nullopt;
  } else if (above == points.end()) {
    if (near.bytes < kBandwidthBound && bytes > std::max(kLatencyBound, 2 * near.bytes)) return std::nullopt;
    timing.time_us = interpolate_us({0, std::min(timing.fixed_us, near.time_us)}, near, bytes);
  } else {
    timing.time_us = interpolate_us(*(above - 1), near, bytes);
    timing.basis = TimeBasis::interpolated;
  }
  timing.fixed_us = std::min(timing.fixed_us, timing.time_us);
  if (curve.is_modelled) timing.basis = TimeBasis::modelled;
  return timing;
}

/// The latency floor grows with the depth of a tree, and the rest with the share that leaves each rank.
void scale_to_ranks(CollectiveTime& timing, double from, double to) {
  const double rest_us = (timing.time_us - timing.fixed_us) * (1 - 1 / to) / (1 - 1 / from);
  timing.fixed_us *= (1 + std::log2(to)) / (1 + std::log2(from));
  timing.time_us = timing.fixed_us + rest_us;
  timing.basis = TimeBasis::extrapolated;
  timing.traffic_multiple.reset();
}

/// Orders curves by how unlike the deployment they are: first by lacking a link, then by their rank count.
std::pair<bool, int> distance_of(const CollectiveTime& timing, int ranks) {
  return {!timing.curve->crosses_links(), std::abs(timing.curve->ranks - ranks)};
}

bool is_usable_sweep(const Run& run) {
  return run.ranks > 1 && run.medium != Medium::time_sliced_gpu && !label_value(run, kPairLabel) &&
         !label_value(run, kChainLabel) && !label_value(run, kTimeLabel) && !has_sizes_of_job(run) &&
         std::ranges::none_of(run.points, [](const Point& point) { return point.wrong > 0U; });
}

LatencyCurve curve_of_run(const Result& result, const Run& run) {
  LatencyCurve curve{.collective = run.collective.value(),
                     .library = describe_library(run.library),
                     .origin = run.source ? describe_source(*run.source) : "this run",
                     .gpu = analysis::gpu_name(result, run).value_or(""),
                     .launch = run.launch,
                     .medium = !run.medium && run.given_link ? Medium::gpus : run.medium,
                     .ranks = *run.ranks,
                     .nodes = run.nodes.value_or((*run.ranks + hardware::kUsualGpusPerHost - 1) /
                                                 hardware::kUsualGpusPerHost),
                     .link = analysis::link_budget(result, run),
                     .is_own_kernel = family_of(run.library) == LibraryFamily::own_kernel};
  if (const auto arm = label_value(run, kArmLabel)) curve.origin += fmt::format(", arm '{}'", *arm);
  if (const auto last = analysis::last_launch_bound_point(run)) curve.launch_bound_up_to = last->bytes;
  // Ranks without links contend for one memory, which no rule of thumb scales.
  if (curve.crosses_links())
    curve.max_ranks = curve.nodes > 1 ? 4 * curve.ranks : hardware::kUsualGpusPerHost;
  for (const Point& point : analysis::curve_of(run)) {
    if (point.time_us <= 0 || (!curve.points.empty() && curve.points.back().bytes == point.bytes)) continue;
    curve.points.push_back(
        {point.bytes, point.time_us,
         analysis::traffic_multiple(*run.collective, point.choice, curve.ranks, curve.nodes)});
  }
  return curve;
}

/// Whether the runs differ in nothing but the epilogue, as far as they tell.
bool is_same_all_reduce(const Run& plain, const Run& other) {
  const auto configuration = [](const Run& run) {
    std::map<std::string, std::string> settings;
    for (const Setting& setting : run.settings) settings[setting.name] = setting.value;
    return std::tuple(run.collective, run.ranks, run.nodes, run.launch, run.medium, run.datatype,
                      describe_library(run.library), label_value(run, kRegistrationLabel), hosts_of(run),
                      settings);
  };
  return !label_value(plain, kEpilogueLabel) && is_usable_sweep(plain) &&
         configuration(plain) == configuration(other);
}

}  // namespace

std::optional<CollectiveTime> time_at(const LatencyCurve& curve, int ranks, Bytes bytes) {
  if (curve.ranks == 0) {
    const double given_us = curve.points.at(0).time_us;
    return CollectiveTime{&curve, bytes, given_us, given_us, TimeBasis::given};
  }
  if (ranks == curve.ranks) return time_at_measured_ranks(curve, bytes);
  const bool leaves_the_network = curve.nodes > 1 && ranks <= curve.ranks / curve.nodes;
  if (curve.max_ranks == 0 || ranks > std::max(curve.max_ranks, curve.ranks) || leaves_the_network)
    return std::nullopt;
  auto timing = time_at_measured_ranks(curve, bytes);
  if (timing) scale_to_ranks(*timing, curve.ranks, ranks);
  return timing;
}

std::optional<CollectiveTime> time_at(const LatencyCurves& curves, int ranks, Bytes bytes,
                                      std::optional<Launch> launch) {
  std::optional<CollectiveTime> best;
  for (const LatencyCurve& curve : curves) {
    const auto timing = curve.launch == launch ? time_at(curve, ranks, bytes) : std::nullopt;
    if (timing && (!best || std::pair(distance_of(*timing, ranks), timing->basis) <
                                std::pair(distance_of(*best, ranks), best->basis)))
      best = timing;
  }
  return best;
}

std::optional<CollectiveTime> time_at(const LatencyCurves& curves, int ranks, Bytes bytes) {
  std::optional<CollectiveTime> best;
  for (const auto launch : std::array<std::optional<Launch>, 3>{Launch::graph, Launch::eager, std::nullopt}) {
    const auto timing = time_at(curves, ranks, bytes, launch);
    if (timing && (!best || distance_of(*timing, ranks) < distance_of(*best, ranks))) best = timing;
  }
  return best;
}

LatencyCurves curves_in(const Result& result, Collective collective) {
  LatencyCurves curves;
  for (const Run& run : result.runs) {
    if (run.collective != collective || !is_usable_sweep(run) || label_value(run, kEpilogueLabel)) continue;
    if (LatencyCurve curve = curve_of_run(result, run); !curve.points.empty())
      curves.push_back(std::move(curve));
  }
  return curves;
}

std::vector<NormCurve> norm_curves_in(const Result& result) {
  std::vector<NormCurve> curves;
  for (const Run& run : result.runs) {
    if (run.collective != Collective::all_reduce || !rmsnorm_size_of(run) || !is_usable_sweep(run)) continue;
    NormCurve curve{curve_of_run(result, run), *rmsnorm_size_of(run)};
    const auto plain =
        std::ranges::find_if(result.runs, [&](const Run& one) { return is_same_all_reduce(one, run); });
    if (plain != result.runs.end()) curve.without_norm = curve_of_run(result, *plain);
    if (curve.without_norm && curve.without_norm->points.empty()) curve.without_norm.reset();
    if (!curve.with_norm.points.empty()) curves.push_back(std::move(curve));
  }
  return curves;
}

}  // namespace commroof::decode
