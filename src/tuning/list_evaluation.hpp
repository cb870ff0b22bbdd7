#pragma once

#include "tuning/tune.hpp"

namespace commroof::tuning {

/// The arm with every setting of the list that could be applied.
inline constexpr std::string_view kListArm = "list";

/// Judges a list of settings: what each changes in NCCL's log, and what all together do to the time. Each is
/// timed alone too, if the budget allows. Throws Error if the defaults fail.
TuneResult evaluate_settings_list(Benchmarker& benchmarker, const TuneTarget& target, const std::vector<Variable>& settings);

}  // namespace commroof::tuning
