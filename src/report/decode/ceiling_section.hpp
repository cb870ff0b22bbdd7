#pragma once

#include "decode/curve.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// Why the curve says nothing of an interconnect; empty if it does.
std::string_view caveat_on(const decode::Curve& curve);

/// What the result's all-reduce allows a few well-known models.
void add_ceiling_section(Document& document, const Result& result);
/// The same in three lines, so that a run's summary stays on one screen.
void add_ceilings_in_brief(Document& document, const Result& result);

}  // namespace commroof::report
