#pragma once

#include "report/document.hpp"
#include "result/result.hpp"

namespace commroof::report {

/// One row per run: where it is from, and what was inferred.
Table inputs_table(const Result& result);

/// The inputs, their topologies, and what their debug lines say: transports, warnings and choices.
void add_log_section(Document& document, const Result& result);

}  // namespace commroof::report
