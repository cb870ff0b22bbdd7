#pragma once

#include "result/nccl_warnings.hpp"
#include "result/result.hpp"

namespace commroof::diagnosis {

std::vector<Quote> warnings_of(const Run& run, WarningSeverity severity);

/// Whether the run is known to have reached its end, so that nothing in its log can have been fatal.
bool has_finished(const Run& run);

/// The lines that show that a run failed, with NCCL's own warnings first, since they name the cause. Empty
/// for a run that only stops early.
std::vector<Quote> failure_lines(const Run& run);

/// What to do about these lines, if one of them is a known message.
std::optional<std::string> remedy_for(const std::vector<Quote>& lines);

}  // namespace commroof::diagnosis
