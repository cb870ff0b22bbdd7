#pragma once

#include "report/document.hpp"
#include "report/sweeps/curves.hpp"

namespace commroof::report {

/// One row per run, narrow enough for a terminal.
Table headline_table(const std::vector<CurveGroup>& groups);
/// Every point of a run in one placement.
Table points_table(const SweepCurve& curve, const std::string& label, Placement placement);
/// A run's summary in words.
std::string describe_curve(const SweepCurve& curve, const std::string& label);

}  // namespace commroof::report
