#pragma once

#include "study/arms.hpp"

namespace commroof::study {

/// Whether the library did what the arm asked, by what it logged in the untimed pass. Marks the arm if not,
/// and takes from the run any point that is a fallback's.
void judge_effect(const Arm& arm, const Result& trace, Run& run, ArmState& state);

}  // namespace commroof::study
