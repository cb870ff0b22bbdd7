#pragma once

#include <string>

#include "analysis/finding.hpp"
#include "analysis/summary.hpp"
#include "report/comparison_report.hpp"

namespace commroof::report {

std::string render_diagnosis_json(const analysis::Findings& findings);

/// The result's own JSON, with the analysis added to it.
std::string render_analysis_json(const Result& result, const analysis::Findings& findings,
                                 Bytes floor_limit = analysis::kDefaultFloorLimit);

std::string render_comparison_json(const analysis::Comparison& comparison,
                                   const std::optional<analysis::Gate>& gate);
std::string render_comparison_json(const analysis::ServingComparison& comparison,
                                   const std::optional<analysis::Gate>& gate);

std::string render_dry_run_json(const std::vector<PlannedArm>& arms, const std::vector<Note>& notes,
                                int repeats, double estimate_s);

}  // namespace commroof::report
