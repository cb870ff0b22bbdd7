#pragma once

// `run --from` measures a traced job's own calls in place of the default sweep.

#include "analysis/traces/job_calls.hpp"
#include "supervisor/bench_job.hpp"

namespace commroof::study {

/// The calls that one set of workers measures.
struct JobSweepPart {
  supervisor::Layout layout{};
  std::optional<std::string> split{};  ///< Several groups then run side by side, as in the job.
  Datatype datatype = Datatype::float32;
  std::vector<analysis::JobCall> calls{};
};

struct JobSweepPlan {
  std::vector<JobSweepPart> parts{};
  supervisor::BenchRequest::Sampling sampling{};
  std::vector<Note> notes{};
};

/// Throws InputError if none of the calls can be measured on this layout.
JobSweepPlan plan_job_sweep(const analysis::JobCalls& job, const supervisor::Layout& whole, bool quick,
                            std::optional<Bytes> max_bytes);

/// Adds runs, notes and failures.
void run_job_sweep(supervisor::JobContext context, const JobSweepPlan& plan, Result& result);

}  // namespace commroof::study
