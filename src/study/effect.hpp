#pragma once

#include "study/arms.hpp"

namespace commroof::study {

/// A note of the untimed pass, with the name of a variable that the library said it had read.
inline constexpr std::string_view kReadSetting = "read-setting";

/// Whether the library did what the arm asked, by what it logged in the untimed pass. Marks the arm if not,
/// and takes from the run any point that is a fallback's.
void judge_effect(const Arm& arm, const Result& trace, Run& run, ArmState& state);

}  // namespace commroof::study
