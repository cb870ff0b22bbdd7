#pragma once

#include <functional>

#include "core/clock.hpp"
#include "study/survey_plan.hpp"

namespace commroof::study {

struct Progress {
  std::string stage{};
  std::string detail{};
  std::optional<double> fraction_done{};
  std::optional<Seconds> time_left{};
};

struct SurveySetup {
  Layout layout{};
  SurveyPlan plan{};
  Seconds timeout{};
  std::string log_folder{};
  std::function<void(const Progress&)> on_progress{};
  std::function<void(const Result&)> on_checkpoint{};  ///< After each finished run.
};

/// Starts a probe worker with these arguments. Throws MeasurementError with the worker's reason.
Inventory probe(const Strings& arguments, Seconds timeout);

/// The main job: an untimed pass to learn NCCL's choices, then one timed arm per launch mode, each in fresh
/// processes. Adds runs, notes and failures to the result.
void run_survey(const SurveySetup& setup, Result& result);

}  // namespace commroof::study
