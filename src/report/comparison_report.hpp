#pragma once

#include "analysis/gate.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// `with_sizes` lists every size; otherwise a size is listed only if there is one configuration.
Document build_comparison(const analysis::Comparison& comparison, const std::optional<analysis::Gate>& gate,
                          bool with_sizes);

Document build_comparison(const analysis::ServingComparison& comparison,
                          const std::optional<analysis::Gate>& gate);

}  // namespace commroof::report
