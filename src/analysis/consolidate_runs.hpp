#pragma once

#include "result/result.hpp"

namespace commroof::analysis {

/// Makes imported runs fit for analysis. Runs of one size each, from a script that looped over sizes, become
/// one sweep; a run that only repeats another file's figures is dropped, with a note.
Result consolidate(Result result);

}  // namespace commroof::analysis
