#pragma once

#include "comparison/gate.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// `with_sizes` lists every size; otherwise a size is listed only if there is one configuration.
Document build_comparison(const comparison::Comparison& comparison,
                          const std::optional<comparison::Gate>& gate, bool with_sizes);

Document build_comparison(const comparison::ServingComparison& comparison,
                          const std::optional<comparison::Gate>& gate);

}  // namespace commroof::report
