#pragma once

#include "study/journal.hpp"
#include "study/study_plan.hpp"
#include "supervisor/bench_job.hpp"

namespace commroof::study {

/// Describes everything that must stay the same for a study to be resumed.
std::string describe_plan(const StudyPlan& plan, const std::vector<Host>& hosts);

std::vector<PlannedArm> list_commands(const StudyPlan& plan, Seconds timeout);
Seconds estimate_time(const StudyPlan& plan);

/// Runs an untimed pass of each arm, and then rounds in which each arm has fresh processes once, in an order
/// that changes. Steps that the journal has are not run again. Adds runs, arms, notes and failures to the
/// result. `sample_load` is called between the steps, and may throw an Error to end the study.
void run_study(const supervisor::JobContext& context, const StudyPlan& plan, const Journal& journal,
               const std::function<Repeat()>& sample_load, Result& result);

}  // namespace commroof::study
