#pragma once

#include "study/study_plan.hpp"

namespace commroof::study {

/// Checks in the log of the untimed pass that the library did what the arm asked, and marks the arm if not.
/// Removes the points at which MSCCL fell back to NCCL.
void validate_arm(const Arm& arm, const Result& trace, Run& run, ArmState& state);

}  // namespace commroof::study
