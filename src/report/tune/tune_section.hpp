#pragma once

#include "report/document.hpp"
#include "result/result.hpp"

namespace commroof::report {

/// Says what a search recommends, or what a list of settings did.
void add_tune_section(Document& document, const Result& result, bool in_full);

/// Adds a table and a chart of the gain by size, with what it costs in SMs or at other sizes.
void add_gain_by_size(Document& document, const Result& result);

inline std::string format_speedup(double factor) { return fmt::format("{:.2f}", factor); }

}  // namespace commroof::report
