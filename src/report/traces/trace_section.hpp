#pragma once

// The parts of a report on the profiler traces of jobs.

#include "analysis/traces/transfer_health.hpp"
#include "report/document.hpp"

namespace commroof::report {

/// "4 ranks on NVIDIA H200, 3 steps of 12.0 ms, from torch.profiler".
std::string describe_traced_job(const TracedJob& job);
std::string describe_traced_jobs(const Result& result);

/// What would help each job, in order.
void add_gains_section(Document& document, const Result& result);
void add_trace_sections(Document& document, const Result& result, bool in_full);

/// A part of a step, in the order of kSliceLetters.
struct StepPart {
  const char* name;
  const char* group;  ///< With `short_name`, for the header of a table.
  const char* short_name;
  double TimeSplit::* time_us;
  std::size_t colour;
};
inline constexpr std::array<StepPart, kSliceLetters.size()> kStepParts{{
    {"compute", "compute", "alone", &TimeSplit::compute_us, 0},
    {"hidden communication", "compute", "hiding comm.", &TimeSplit::hidden_us, 5},
    {"transfer", "exposed comm.", "transfer", &TimeSplit::transfer_us, 2},
    {"waiting for ranks", "exposed comm.", "waiting", &TimeSplit::wait_us, 1},
    {"waiting for stages", "exposed comm.", "pipeline", &TimeSplit::pipeline_wait_us, 3},
    {"transfer or waiting", "exposed comm.", "not split", &TimeSplit::unsplit_us, 4},
    {"idle", "", "idle", &TimeSplit::idle_us, 9},
}};

/// Has the parts of a step and no bar yet. Its values are in milliseconds.
Bars empty_step_bars(std::string name, std::string title);
Bars::Bar step_bar(std::string label, const TimeSplit& split, std::string text);

// The names of the charts end in `suffix`.
void add_breakdown(Document& document, const TracedJob& job, const std::string& suffix);
void add_wait_map(Document& document, const TracedJob& job, const std::string& suffix);
void add_example_step(Document& document, const TracedJob& job, const std::string& suffix);
void add_transfers(Document& document, const TracedJob& job,
                   const std::vector<analysis::TransferHealth>& healths, const std::string& suffix,
                   bool in_full);

}  // namespace commroof::report
