#pragma once

// These functions serve arms that run the user's own nccl-tests or mscclpp-test programs.

#include "study/study_plan.hpp"
#include "supervisor/bench_job.hpp"

namespace commroof::study {

std::optional<std::string> find_program(const Strings& folders, Collective collective, bool of_mscclpp);

/// Returns a command for each size range. They get the GPU-sharing settings of `traced`, the untimed pass.
std::vector<supervisor::ChildCommand> program_commands(const Arm& arm, const Run& traced);

/// Runs the commands and reads their tables into one run. Throws if a table is missing, or has other ranks or
/// another library than the arm.
Run run_program(const supervisor::JobContext& context, const std::string& log_name, const Arm& arm,
                const Run& traced);

}  // namespace commroof::study
