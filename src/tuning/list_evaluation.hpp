#pragma once

#include "tuning/tune.hpp"

namespace commroof::tuning {

/// Finds what each setting changes in NCCL's log, and times the whole list against the defaults. Each setting
/// is timed alone too, if the budget allows. Throws Error if the defaults fail.
TuneResult evaluate_settings_list(Benchmarker& benchmarker, const TuneTarget& target,
                                  const std::vector<Variable>& settings);

}  // namespace commroof::tuning
