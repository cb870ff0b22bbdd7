#include "report/sweeps/curves.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/run_model.hpp"

namespace commroof::report {
namespace {

void label_curves(CurveGroup& group) {
  group.labels = group.distinguish();
  std::map<std::string, int> uses;
  for (std::size_t i = 0; i < group.labels.size(); ++i) {
    std::string& label = group.labels[i];
    const std::string& family = group.curves[i]->factors.family;
    if (family != group.family) label = std::string(trim(fmt::format("{} {}", family, label)));
    if (label.empty()) label = name_of(group.curves[i]->run->launch);
    ++uses[label];
  }
  for (std::size_t i = 0; i < group.labels.size(); ++i) {
    const std::optional<Source>& source = group.curves[i]->run->source;
    if (uses[group.labels[i]] > 1)
      group.labels[i] +=
          source && source->line ? fmt::format(", line {}", *source->line) : fmt::format(" #{}", i + 1);
  }
}

template <class IsApart>
std::vector<CurveGroup> group_curves(const std::vector<SweepCurve>& curves, IsApart keeps_families_apart) {
  std::vector<CurveGroup> groups;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (const SweepCurve& curve : curves) {
    const std::string family = keeps_families_apart(curve) ? curve.factors.family : "";
    const auto [place, is_new] = places.try_emplace({curve.collective, family}, groups.size());
    if (is_new) groups.push_back({.collective = curve.collective, .family = family});
    groups[place->second].curves.push_back(&curve);
  }
  for (CurveGroup& group : groups) label_curves(group);
  std::ranges::stable_partition(groups,
                                [](const CurveGroup& group) { return group.family == analysis::kTopFolder; });
  return groups;
}

}  // namespace

Strings CurveGroup::distinguish(std::string_view except) const {
  std::vector<const analysis::Factors*> factors(curves.size());
  std::ranges::transform(curves, factors.begin(), [](const SweepCurve* curve) { return &curve->factors; });
  return analysis::distinguish(factors, except);
}

std::vector<SweepCurve> curves_of(const Result& result, const diagnosis::Findings& findings,
                                  Bytes floor_limit) {
  std::vector<analysis::Factors> factors = analysis::factors_of(result);
  std::vector<SweepCurve> curves;
  std::vector<RunProblems> problems(result.runs.size());
  for (const diagnosis::Finding& finding : findings) {
    if (finding.level == diagnosis::Level::info) break;
    for (const auto& [index, sizes] : finding.runs) {
      if (problems.at(index).of_run.empty()) problems[index].of_run = id_of(finding);
      for (const Bytes size : sizes) problems[index].of_size.try_emplace(size, id_of(finding));
    }
  }
  for (std::size_t i = 0; i < result.runs.size(); ++i) {
    const Run& run = result.runs[i];
    std::vector<Point> points = analysis::curve_of(run);
    if (points.empty() || label_value(run, kPairLabel) || has_sizes_of_job(run)) continue;
    const auto model = analysis::model_of(result, run);
    curves.push_back({.run = &run,
                      .collective = run.collective ? describe_work(run) : "unknown",
                      .factors = std::move(factors[i]),
                      .points = std::move(points),
                      .summary = analysis::summarize(run, floor_limit),
                      .budget = analysis::link_budget(result, run),
                      .healthy = model && model->knows_rates ? std::optional(model->setup) : std::nullopt,
                      .problems = std::move(problems[i])});
  }
  return curves;
}

std::vector<CurveGroup> group_by_family(const std::vector<SweepCurve>& curves) {
  return group_curves(curves, [](const SweepCurve& /*curve*/) { return true; });
}

std::vector<CurveGroup> group_for_charts(const std::vector<SweepCurve>& curves) {
  std::map<std::string, std::size_t> counts;
  for (const SweepCurve& curve : curves) ++counts[curve.collective];
  return group_curves(curves,
                      [&](const SweepCurve& curve) { return counts[curve.collective] > kMaxCurvesInChart; });
}

CurveGroup select_curves(const CurveGroup& group, std::size_t max_count) {
  const std::size_t count = group.curves.size();
  if (count <= max_count) return group;
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::size_t i) { return group.curves[i]->summary.peak.value_or(Point{}).algbw_gbs; });
  const auto healthy = std::ranges::stable_partition(
      order, [&](std::size_t i) { return !group.curves[i]->problems.of_run.empty(); });
  const std::size_t bad = std::min(count - healthy.size(), max_count / 2);
  CurveGroup selected{.collective = group.collective, .family = group.family};
  for (std::size_t step = 0; step < max_count; ++step) {
    const std::size_t chosen =
        order[step < bad ? step : bad + ((step - bad) * (count - bad - 1) / (max_count - bad - 1))];
    selected.curves.push_back(group.curves[chosen]);
    selected.labels.push_back(group.labels[chosen]);
  }
  return selected;
}

}  // namespace commroof::report
