#pragma once

#include "study/study_plan.hpp"

namespace commroof::study {

/// Whether the library did what the arm asked, by what it logged in the untimed pass. Marks the arm if not,
/// and takes from the run any point that is a fallback's.
void validate_arm(const Arm& arm, const Result& trace, Run& run, ArmState& state);

}  // namespace commroof::study
