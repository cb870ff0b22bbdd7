#pragma once

#include "analysis/budget.hpp"
#include "analysis/summary.hpp"
#include "report/chart.hpp"

namespace commroof::report {

/// A run as the report shows it.
struct Curve {
  const Run* run = nullptr;
  std::string label{};  ///< What tells it from the others of its collective.
  std::vector<Point> points{};
  analysis::Summary summary{};
  std::optional<analysis::LinkBudget> budget{};
};

/// The runs of one collective, which share their charts.
struct CurveGroup {
  std::string name{};
  std::vector<Curve> curves{};
};

/// Leaves out runs without points. The result must outlive them.
std::vector<CurveGroup> group_curves(const Result& result, Bytes floor_limit);

Chart bandwidth_chart(const CurveGroup& group);
/// Nothing if there are no small sizes.
std::optional<Chart> latency_chart(const CurveGroup& group);

}  // namespace commroof::report
