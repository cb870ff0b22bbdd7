#pragma once

#include "analysis/budget.hpp"
#include "analysis/factors.hpp"
#include "analysis/summary.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// A run as the report shows it.
struct SweepCurve {
  const Run* run = nullptr;
  std::string collective{};
  analysis::Factors factors{};
  std::vector<Point> points{};
  analysis::Summary summary{};
  std::optional<hardware::LinkBudget> budget{};
};

/// Leaves out runs without points, and pairs. The result must outlive them.
std::vector<SweepCurve> curves_of(const Result& result, Bytes floor_limit);

/// Curves that are shown together, each with what tells it from the others.
struct CurveGroup {
  std::string collective{};
  std::string family{};  ///< Empty unless all of them are of one family among several.
  std::vector<const SweepCurve*> curves{};
  std::vector<std::string> labels{};
};

/// One group for each collective of each family.
std::vector<CurveGroup> group_by_family(const std::vector<SweepCurve>& curves);
/// The same, but all of a collective's curves together if one chart can hold them.
std::vector<CurveGroup> group_for_charts(const std::vector<SweepCurve>& curves);

inline constexpr std::size_t kMaxCurvesInChart = 10;
/// At most that many, spread evenly from the slowest to the fastest.
CurveGroup thin_out(const CurveGroup& group, std::size_t most);

/// `name` starts the chart's file name.
Chart bandwidth_chart(const CurveGroup& group, const std::string& name);
/// Nothing if there are no small sizes.
std::optional<Chart> latency_chart(const CurveGroup& group, const std::string& name);

}  // namespace commroof::report
