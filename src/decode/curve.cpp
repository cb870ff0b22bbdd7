#include "decode/curve.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/budget.hpp"
#include "analysis/summary.hpp"
#include "analysis/traffic.hpp"
#include "stats/quantiles.hpp"

namespace commroof::decode {
namespace {

/// Up to here an operation takes its floor or little more, and from kBandwidthBound on mostly its bytes'
/// time.
constexpr Bytes kLatencyBound = 64 * kKiB;
constexpr Bytes kBandwidthBound = kMiB;

double along_line(const Sample& a, const Sample& b, Bytes bytes) {
  const double share =
      (static_cast<double>(bytes) - static_cast<double>(a.bytes)) / static_cast<double>(b.bytes - a.bytes);
  return a.time_us + (share * (b.time_us - a.time_us));
}

double floor_of(const std::vector<Sample>& samples) {
  std::vector<double> tiny;
  for (const Sample& sample : samples) {
    if (sample.bytes <= 2 * kKiB) tiny.push_back(sample.time_us);
  }
  if (!tiny.empty()) return stats::median(tiny);
  if (samples.front().bytes <= kLatencyBound) return samples.front().time_us;
  return samples.size() > 1 ? std::max(along_line(samples[0], samples[1], 0), 0.0) : 0;
}

std::optional<Timing> at_own_ranks(const Curve& curve, Bytes bytes) {
  const std::vector<Sample>& samples = curve.samples;
  const auto above = std::ranges::lower_bound(samples, bytes, {}, &Sample::bytes);
  const Sample& near = above == samples.end() ? samples.back() : *above;
  Timing timing{&curve, near.time_us, floor_of(samples), Basis::extrapolated, near.traffic_multiple};
  if (near.bytes == bytes) {
    timing.basis = Basis::measured;
  } else if (above == samples.begin()) {
    if (near.bytes > std::max(kLatencyBound, 2 * bytes)) return std::nullopt;
  } else if (above == samples.end()) {
    if (near.bytes < kBandwidthBound && bytes > std::max(kLatencyBound, 2 * near.bytes)) return std::nullopt;
    timing.time_us = along_line({0, std::min(timing.fixed_us, near.time_us)}, near, bytes);
  } else {
    timing.time_us = along_line(*(above - 1), near, bytes);
    timing.basis = Basis::interpolated;
  }
  timing.fixed_us = std::min(timing.fixed_us, timing.time_us);
  return timing;
}

/// Floors grow with the depth of a tree over the ranks, and the rest with the share that leaves each.
void move_to_ranks(Timing& timing, double from, double to) {
  const double rest_us = (timing.time_us - timing.fixed_us) * (1 - 1 / to) / (1 - 1 / from);
  timing.fixed_us *= (1 + std::log2(to)) / (1 + std::log2(from));
  timing.time_us = timing.fixed_us + rest_us;
  timing.basis = Basis::extrapolated;
  timing.traffic_multiple.reset();
}

/// How far the curve's machine is from the one asked about.
std::pair<bool, int> distance_of(const Timing& timing, int ranks) {
  return {!timing.curve->crosses_links(), std::abs(timing.curve->ranks - ranks)};
}

bool times_the_collective_alone(const Run& run) {
  return run.ranks > 1 && run.medium != Medium::time_sliced_gpu && !label_value(run, kPairLabel) &&
         !label_value(run, kChainLabel) && !label_value(run, kTimeLabel) &&
         std::ranges::none_of(run.points, [](const Point& point) { return point.wrong > 0U; });
}

Curve curve_of_run(const Result& result, const Run& run) {
  constexpr int kUsualGpusPerNode = 8;
  Curve curve{.kernel = describe_library(run.library),
              .origin = run.source ? describe_source(*run.source) : "this run",
              .gpu = analysis::gpu_name(result, run).value_or(""),
              .launch = run.launch,
              .medium = !run.medium && run.given_link ? Medium::gpus : run.medium,
              .ranks = *run.ranks,
              .nodes = run.nodes.value_or((*run.ranks + kUsualGpusPerNode - 1) / kUsualGpusPerNode),
              .link = analysis::link_budget(result, run),
              .is_own_kernel = family_of(run.library) == LibraryFamily::own_kernel};
  if (const auto arm = label_value(run, kArmLabel)) curve.origin += fmt::format(", arm '{}'", *arm);
  if (const auto last = analysis::last_launch_bound_point(run)) curve.launch_bound_up_to = last->bytes;
  // Ranks without links contend for one memory, which no rule of thumb scales.
  if (curve.crosses_links()) curve.most_ranks = curve.nodes > 1 ? 4 * curve.ranks : kUsualGpusPerNode;
  for (const Point& point : analysis::curve_of(run)) {
    if (point.time_us <= 0 || (!curve.samples.empty() && curve.samples.back().bytes == point.bytes)) continue;
    curve.samples.push_back(
        {point.bytes, point.time_us,
         analysis::traffic_multiple(*run.collective, point.choice, curve.ranks, curve.nodes)});
  }
  return curve;
}

}  // namespace

std::optional<Timing> read_curve(const Curve& curve, int ranks, Bytes bytes) {
  if (curve.ranks == 0)
    return Timing{&curve, curve.samples.at(0).time_us, curve.samples.at(0).time_us, Basis::given};
  if (ranks == curve.ranks) return at_own_ranks(curve, bytes);
  const bool leaves_the_network = curve.nodes > 1 && ranks <= curve.ranks / curve.nodes;
  if (curve.most_ranks == 0 || ranks > std::max(curve.most_ranks, curve.ranks) || leaves_the_network)
    return std::nullopt;
  auto timing = at_own_ranks(curve, bytes);
  if (timing) move_to_ranks(*timing, curve.ranks, ranks);
  return timing;
}

std::optional<Timing> read_curves(const Curves& curves, int ranks, Bytes bytes,
                                  std::optional<Launch> launch) {
  std::optional<Timing> best;
  for (const Curve& curve : curves) {
    const auto timing = curve.launch == launch ? read_curve(curve, ranks, bytes) : std::nullopt;
    if (timing && (!best || std::pair(distance_of(*timing, ranks), timing->basis) <
                                std::pair(distance_of(*best, ranks), best->basis)))
      best = timing;
  }
  return best;
}

std::optional<Timing> read_curves(const Curves& curves, int ranks, Bytes bytes) {
  std::optional<Timing> best;
  for (const auto launch : std::array<std::optional<Launch>, 3>{Launch::graph, Launch::eager, std::nullopt}) {
    const auto timing = read_curves(curves, ranks, bytes, launch);
    if (timing && (!best || distance_of(*timing, ranks) < distance_of(*best, ranks))) best = timing;
  }
  return best;
}

Curves curves_in(const Result& result, Collective collective) {
  Curves curves;
  for (const Run& run : result.runs) {
    if (run.collective != collective || !times_the_collective_alone(run)) continue;
    if (Curve curve = curve_of_run(result, run); !curve.samples.empty()) curves.push_back(std::move(curve));
  }
  return curves;
}

}  // namespace commroof::decode
