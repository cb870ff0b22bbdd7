#pragma once

#include "report/document.hpp"
#include "result/result.hpp"

namespace commroof::report {

/// Says what a search recommends, or what a list of settings did.
void add_tune_section(Document& document, const Result& result, bool in_full);

/// Adds a table and a chart of the gain by size, with what it costs in SMs or at other sizes.
void add_gain_by_size(Document& document, const Result& result);

/// Says what the job under `--from` stands to gain.
void add_step_gain(Document& document, const TuneRecord& record);
/// Adds the job's calls with their weights, what was left out, and how to check the gain.
void add_job_mix(Document& document, const TuneRecord& record);
/// Follows "The job", as in "could save up to about 1.20 ms (3%) of a step".
std::string describe_step_gain(const StepGain& gain, const TunedJob& job);

inline std::string format_speedup(double factor) { return fmt::format("{:.2f}", factor); }

}  // namespace commroof::report
