#pragma once

#include "study/study_plan.hpp"

namespace commroof::study {

/// These are the finished steps of one arm. Each has a run, or else a failure.
struct ArmSteps {
  /// The untimed pass has a second run, with the settings that the library logged reading.
  std::optional<Result> trace{};
  std::vector<Result> repeats{};

  /// An arm is skipped once it has failed in a way that more repeats would not mend.
  [[nodiscard]] bool should_skip() const;
};

/// Returns the medians over the runs of several processes. Each run must have one Repeat.
Run pool_runs(const std::vector<const Run*>& runs);

/// Adds the arm's state to the result's study, and one run that pools its repeats if there are any.
void add_arm(const Arm& arm, const ArmSteps& steps, Result& result);

}  // namespace commroof::study
