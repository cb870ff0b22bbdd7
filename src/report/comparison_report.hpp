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
std::string render_comparison_json(const analysis::Comparison& comparison, const std::optional<Gate>& gate);

Document build_comparison(const analysis::ServingComparison& comparison, const std::optional<Gate>& gate);
std::string render_comparison_json(const analysis::ServingComparison& comparison,
                                   const std::optional<Gate>& gate);

/// "+3.2%".
std::string format_change(double change);
/// "-1.0% to +7.4%", or kUnknown.
std::string format_interval(const analysis::Change& change);

}  // namespace commroof::report
