#include "analysis/serving.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "stats/quantiles.hpp"
#include "util/text.hpp"

namespace commroof::analysis {
namespace {

void add_count(std::optional<int>& sum, std::optional<int> count) {
  if (count)
    sum = static_cast<int>(std::min<std::int64_t>(std::int64_t{sum.value_or(0)} + *count, INT32_MAX));
}

/// Without a limit or a rate, all requests were sent at once.
auto load_key(const ServingPoint& point) {
  const bool is_burst = !point.concurrency && !point.request_rate;
  return std::tuple(point.concurrency, point.request_rate,
                    is_burst ? std::int64_t{point.ok.value_or(0)} + point.failed.value_or(0) : 0);
}

std::vector<LoadLevel> pool(const std::vector<const ServingRun*>& runs) {
  std::vector<LoadLevel> levels;
  std::map<decltype(load_key({})), std::vector<std::size_t>> places;
  for (const ServingRun* run : runs) {
    for (const ServingPoint& point : run->points) {
      std::vector<std::size_t>& alike = places[load_key(point)];
      // One run of `load` has one kind of traffic, however long the replies turn out.
      auto place = std::ranges::find_if(alike, [&](std::size_t i) {
        return (levels[i].run == run && !run->tool) || is_same_load(*levels[i].points.front(), point);
      });
      if (place == alike.end()) {
        place = alike.insert(place, levels.size());
        levels.push_back({run});
      }
      levels[*place].points.push_back(&point);
    }
  }
  return levels;
}

}  // namespace

std::vector<const ServingPoint*> LoadLevel::clean() const {
  std::vector<const ServingPoint*> kept = points;
  std::erase_if(kept, [](const ServingPoint* point) { return point->failed > 0; });
  return kept;
}

ServingPoint LoadLevel::typical() const {
  const std::vector<const ServingPoint*> used = clean().empty() ? points : clean();
  ServingPoint typical{
      .concurrency = points.front()->concurrency,
      .request_rate = points.front()->request_rate,
      .wall_s = stats::median_of(used, [](const ServingPoint& point) { return point.wall_s; }),
      .tok_s = stats::median_of(used, [](const ServingPoint& point) { return point.tok_s; }),
      .line = points.front()->line};
  for (const DurationKind& kind : kDurationKinds) {
    for (const auto statistic : {&Durations::mean_ms, &Durations::p50_ms, &Durations::p99_ms}) {
      (typical.*kind.member).*statistic =
          stats::median_of(used, [&](const ServingPoint& point) { return (point.*kind.member).*statistic; });
    }
  }
  for (const ServingFigure& figure : kFurtherServingFigures)
    typical.*figure.member =
        stats::median_of(used, [&](const ServingPoint& point) { return point.*figure.member; });
  // Other tools state a p99 of however few requests.
  if (std::ranges::any_of(
          used, [](const ServingPoint* point) { return point->ok && point->ok < kMinValuesForP99; }))
    typical.latency.p99_ms = typical.ttft.p99_ms = typical.tpot.p99_ms = std::nullopt;
  for (const ServingPoint* point : points) {
    add_count(typical.ok, point->ok);
    add_count(typical.failed, point->failed);
    for (const RequestFault& fault : point->faults) add_fault(typical.faults, fault);
  }
  return typical;
}

bool have_same_lengths(const ServingPoint& a, const ServingPoint& b, double tolerance) {
  const auto agree = [&](std::optional<double> one, std::optional<double> other) {
    return !one || !other || std::abs(*one - *other) <= tolerance * std::max(*one, *other);
  };
  if (a.has_free_lengths == true && b.has_free_lengths == true) return true;
  return agree(lengths_of(a).input, lengths_of(b).input) && agree(lengths_of(a).output, lengths_of(b).output);
}

bool is_same_load(const ServingPoint& a, const ServingPoint& b) {
  return load_key(a) == load_key(b) && have_same_lengths(a, b);
}

std::vector<LoadLevel> levels_of(const ServingRun& run) {
  if (run.is_of_one_setup()) return pool({&run});
  std::vector<LoadLevel> levels;
  levels.reserve(run.points.size());
  for (const ServingPoint& point : run.points) levels.push_back({&run, {&point}});
  return levels;
}

std::vector<LoadLevel> pooled_levels_of(const Result& result) {
  std::vector<const ServingRun*> runs;
  runs.reserve(result.serving.size());
  for (const ServingRun& run : result.serving) runs.push_back(&run);
  return pool(runs);
}

Lengths lengths_of(const ServingPoint& point) {
  const auto each = [&](std::optional<std::uint64_t> tokens) {
    return tokens && point.ok > 0 ? std::optional(static_cast<double>(*tokens) / *point.ok) : std::nullopt;
  };
  return {each(point.input_tokens), each(point.output_tokens)};
}

Lengths lengths_of(const LoadLevel& level) {
  return {stats::median_of(level.points, [](const ServingPoint& point) { return lengths_of(point).input; }),
          stats::median_of(level.points, [](const ServingPoint& point) { return lengths_of(point).output; })};
}

std::optional<double> requests_per_second(const ServingPoint& point) {
  if (!point.ok || !(point.wall_s > 0)) return std::nullopt;
  return *point.ok / *point.wall_s;
}

double size_of_load(const ServingPoint& point) {
  return point.request_rate.value_or(point.concurrency.value_or(
      static_cast<int>(std::min<std::int64_t>(std::get<2>(load_key(point)), INT32_MAX))));
}

std::string describe_load(const ServingPoint& point) {
  Strings parts;
  if (point.concurrency) parts.push_back(fmt::format("concurrency {}", *point.concurrency));
  if (point.request_rate)
    parts.push_back(fmt::format("{:g} request{}/s", *point.request_rate, point.request_rate == 1 ? "" : "s"));
  return parts.empty() ? "a burst of " + counted(std::get<2>(load_key(point)), "request") : join(parts, ", ");
}

}  // namespace commroof::analysis
