#pragma once

#include "study/arms.hpp"

namespace commroof::study {

/// What has been measured of one arm. Each step has one run, or else a failure.
struct ArmSteps {
  std::optional<Result> trace{};  ///< The untimed pass.
  std::vector<Result> repeats{};

  /// Whether it failed in a way that more repeats would not mend.
  [[nodiscard]] bool is_hopeless() const;
};

/// A library's refusal, as against a crash or a hang.
bool is_refusal(std::string_view failure);
/// NCCL's own reason. Which rank met it first is chance, and the pin is the arm's name; both would only keep
/// like refusals apart.
std::string bare_reason(const std::string& failure);

/// The medians over several processes' runs, each of which has one Repeat.
Run pool_runs(const std::vector<const Run*>& runs);

/// Adds the arm's state to the result's study, and one run that pools its repeats if there are any.
void add_arm(const Arm& arm, const ArmSteps& steps, Result& result);

}  // namespace commroof::study
