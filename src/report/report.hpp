#pragma once

#include "analysis/summary.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// Fits one screen.
Document build_summary(const Result& result, const analysis::Findings& findings,
                       Bytes floor_limit = analysis::kDefaultFloorLimit);
Document build_report(const Result& result, const analysis::Findings& findings,
                      Bytes floor_limit = analysis::kDefaultFloorLimit);

/// Writes result.csv, report.md with its charts, and report.html.
void write_report_files(const std::string& folder, const Result& result, const Document& report);

}  // namespace commroof::report
