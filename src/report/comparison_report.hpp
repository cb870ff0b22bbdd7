#pragma once

#include "comparison/gate.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// With several configurations, only the sizes that stand out are listed, unless `all_sizes` is set.
Document build_comparison(const comparison::SweepComparison& comparison,
                          const std::optional<comparison::RegressionGate>& gate, bool all_sizes);
/// Every load level is listed in any case.
Document build_comparison(const comparison::ServingComparison& comparison,
                          const std::optional<comparison::RegressionGate>& gate, bool all_sizes);

}  // namespace commroof::report
