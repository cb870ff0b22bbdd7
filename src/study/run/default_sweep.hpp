#pragma once

#include "study/run/sweep_plan.hpp"
#include "supervisor/arm.hpp"

namespace commroof::study {

/// The main job: an untimed pass to learn NCCL's choices, then one timed arm per launch mode, each in fresh
/// processes. On several nodes it does so within all nodes at once, and then across them. Adds runs, notes
/// and failures to the result.
void run_survey(const supervisor::Session& session, const SurveyPlan& plan, Result& result);

}  // namespace commroof::study
