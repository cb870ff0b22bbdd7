#pragma once

#include "decode/latency_curve.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// Gives a phrase such as "vLLM (NVIDIA aiconfigurator's h100_sxm)".
std::string describe_origin(const decode::LatencyCurve& curve);
/// Says why the curve tells nothing of an interconnect, after a space. It is empty for a curve that does.
std::string_view caveat_on(const decode::LatencyCurve& curve);

/// Shows the tokens/s that the result's all-reduce allows a few well-known models.
void add_ceiling_section(Document& document, const Result& result);
/// Shows the same in three lines, so that a run's summary stays on one screen.
void add_ceilings_in_brief(Document& document, const Result& result);

}  // namespace commroof::report
