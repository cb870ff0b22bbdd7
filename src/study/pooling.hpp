#pragma once

#include "study/study_plan.hpp"

namespace commroof::study {

/// What has been measured of one arm. Each step has one run, or else a failure.
struct ArmSteps {
  /// The untimed pass. It has a second run, with the settings that the library logged reading.
  std::optional<Result> trace{};
  std::vector<Result> repeats{};

  /// Whether it failed in a way that more repeats would not mend.
  [[nodiscard]] bool should_skip() const;
};

/// The medians over several processes' runs, each of which has one Repeat.
Run pool_runs(const std::vector<const Run*>& runs);

/// Adds the arm's state to the result's study, and one run that pools its repeats if there are any.
void add_arm(const Arm& arm, const ArmSteps& steps, Result& result);

}  // namespace commroof::study
