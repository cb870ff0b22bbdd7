#pragma once

#include "decode/analysis.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// `remarks` are the caller's own sentences, for example on its inputs.
Document build_decode_report(const decode::DecodeAnalysis& analysis, const Strings& remarks);
std::string render_decode_json(const decode::DecodeAnalysis& analysis, const Strings& remarks);

/// Says which TP size to use, what communication costs, and what does not run.
Strings decode_conclusions(const decode::DecodeAnalysis& analysis);
/// Says where the inputs contradict each other or the prediction.
Strings decode_warnings(const decode::DecodeAnalysis& analysis);
/// Says where the figures come from, and what they cannot tell.
Strings decode_limits(const decode::DecodeAnalysis& analysis, const Strings& remarks);

}  // namespace commroof::report
