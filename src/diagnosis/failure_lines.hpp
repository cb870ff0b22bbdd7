#pragma once

#include "catalogue/matching.hpp"
#include "result/result.hpp"

namespace commroof::diagnosis {

std::vector<Quote> warnings_of(const Run& run, catalogue::WarningSeverity severity);

/// The lines that show that a run failed, with NCCL's own warnings first, since they name the cause. Empty
/// for a run that only stops early.
std::vector<Quote> failure_lines(const Run& run);

}  // namespace commroof::diagnosis
