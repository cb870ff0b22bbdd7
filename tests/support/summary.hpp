#pragma once

#include "diagnosis/finding.hpp"
#include "report/report.hpp"
#include "support/process.hpp"

namespace commroof::test {

/// Returns the summary as a terminal shows it, but unwrapped.
inline std::string summary_of(const Result& result) {
  return unwrapped(render::render_terminal(report::build_summary(result, diagnosis::diagnose(result)), {}));
}

}  // namespace commroof::test
