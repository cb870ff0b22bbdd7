#pragma once

#include "report/curves.hpp"
#include "report/document.hpp"

namespace commroof::report {

enum class Detail : std::uint8_t { brief, full };

/// The top of every report: title, verdict, findings and one row per run.
Document headline(const Result& result, const analysis::Findings& findings, const std::vector<Curve>& curves,
                  Detail detail);

}  // namespace commroof::report
