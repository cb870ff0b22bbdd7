#pragma once

// Arms that run the user's own nccl-tests or mscclpp-test programs.

#include "study/study_plan.hpp"
#include "supervisor/bench_job.hpp"

namespace commroof::study {

std::optional<std::string> find_program(const Strings& folders, Collective collective, bool of_mscclpp);

/// One for each range of sizes. `traced` is the arm's untimed pass, whose settings for sharing a GPU they
/// get.
std::vector<supervisor::ChildCommand> program_commands(const Arm& arm, const Run& traced);

/// Runs them in turn and reads their tables into one run. Throws if there is none, or it is of another job
/// or library than was asked for.
Run run_program(const supervisor::JobContext& context, const std::string& log_name, const Arm& arm,
                const Run& traced);

}  // namespace commroof::study
