#pragma once

#include "study/run/default_sweep_plan.hpp"
#include "supervisor/bench_job.hpp"

namespace commroof::study {

/// The main job: an untimed pass to learn NCCL's choices, then one timed arm per launch mode, each in fresh
/// processes. On several nodes it does so within all nodes at once, and then across them. Adds runs, notes
/// and failures to the result.
void run_default_sweep(const supervisor::JobContext& context, const DefaultSweepPlan& plan, Result& result);

}  // namespace commroof::study
