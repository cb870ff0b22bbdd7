#include "report/curves.hpp"

#include <algorithm>

namespace commroof::report {

std::vector<CurveGroup> group_curves(const Result& result, Bytes floor_limit) {
  std::vector<CurveGroup> groups;
  for (const Run& run : result.runs) {
    std::vector<Point> points = analysis::curve_of(run);
    if (points.empty()) continue;
    const std::string name(run.collective ? name_of(*run.collective) : "unknown");
    auto group = std::ranges::find(groups, name, &CurveGroup::name);
    if (group == groups.end()) group = groups.insert(group, {.name = name});
    group->curves.push_back({.run = &run,
                             .label = std::string(name_of(run.launch)),
                             .points = std::move(points),
                             .summary = analysis::summarize(run, floor_limit),
                             .budget = analysis::link_budget(result, run)});
  }
  return groups;
}

}  // namespace commroof::report
