#pragma once

#include "analysis/comparison.hpp"
#include "analysis/serving_comparison.hpp"
#include "report/document.hpp"

namespace commroof::report {

struct Gate {
  double allowed;
  Strings failures;
};

/// `with_sizes` lists every size; otherwise a size is listed only if there is one series.
Document build_comparison(const analysis::Comparison& comparison, const std::optional<Gate>& gate,
                          bool with_sizes);

Document build_comparison(const analysis::ServingComparison& comparison, const std::optional<Gate>& gate);

}  // namespace commroof::report
