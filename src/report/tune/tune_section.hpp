#pragma once

#include "report/document.hpp"
#include "result/result.hpp"

namespace commroof::report {

/// What a search recommends, or what a list of settings did.
void add_tune_section(Document& document, const Result& result, bool in_full);

// tune_sizes.cpp
/// The gain by size as a table and a chart, and what it costs in SMs or at other sizes.
void add_gain_by_size(Document& document, const Result& result);

/// "1.42".
std::string format_speedup(double factor);
/// "1.38 to 1.47".
std::string format_interval(const Speedup& speedup);

}  // namespace commroof::report
