#pragma once

#include "report/document.hpp"
#include "report/sweeps/curves.hpp"

namespace commroof::report {

enum class Detail : std::uint8_t { brief, full };

/// Information about particular runs, which need not be read before their figures.
bool is_background(const diagnosis::Finding& finding);

/// The top of every report: title, verdict, findings and one row per run. In full, it leaves the background
/// for a section of its own.
Document headline(const Result& result, const diagnosis::Findings& findings,
                  const std::vector<SweepCurve>& curves, Detail detail);

}  // namespace commroof::report
