#pragma once

#include "result/result.hpp"

namespace commroof {

/// The kinds of content that a Result can hold. Where it holds several, the first is what it is about.
enum class ResultPart : std::uint8_t {
  self_tests,
  tune,
  study,
  traced_jobs,
  job_evidence,
  sweeps,
  serving,
  link_tests
};

/// Nothing if the Result holds at most notes, failures and descriptions of machines.
std::optional<ResultPart> main_part(const Result& result);

/// Whether the Result holds conclusions that are valid only for its own runs, as those of a study are.
bool has_conclusions(const Result& result);

/// Moves everything from one Result to the end of another. Conclusions, and the record of the command that
/// made `from`, are moved only if no other Result adds measurements.
void merge_results(Result& from, Result& into, bool is_only_source);

}  // namespace commroof
