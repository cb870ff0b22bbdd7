#pragma once

#include "decode/curve.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// Why the curve says nothing of an interconnect; empty if it does.
std::string_view caveat_on(const decode::Curve& curve);

/// What the result's all-reduce allows a few well-known models. `with_chart` adds a heading too.
void add_ceiling_section(Document& document, const Result& result, bool with_chart);

}  // namespace commroof::report
