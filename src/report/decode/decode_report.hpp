#pragma once

#include "decode/answer.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// A terminal shows the end of a long output, and a page its start.
enum class ConclusionsAt : std::uint8_t { start, end };

/// `remarks` are the caller's own, such as on its inputs.
Document build_decode_report(const decode::Answer& answer, const Strings& remarks, ConclusionsAt place);
std::string render_decode_json(const decode::Answer& answer, const Strings& remarks);

// decode_prose.cpp
/// The advice, and what communication costs.
Strings conclusions_of(const decode::Answer& answer);
/// Where the figures come from, and what they cannot say.
Strings limits_of(const decode::Answer& answer, const Strings& remarks);

}  // namespace commroof::report
