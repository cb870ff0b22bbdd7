#pragma once

// What one setting of somebody's list does here.

#include <functional>

#include "tuning/benchmarker.hpp"

namespace commroof::tuning {

/// For a setting that is not to be applied, because that would be unsafe or would show nothing.
std::optional<TriedSetting> effect_without_running(const TuneTarget& target, const Variable& setting,
                                                   const std::function<bool()>& allows_ll128);

TriedSetting effect_from_traces(const TuneTarget& target, const Variable& setting, const TrialResults& defaults,
                                 const TrialResults& with_setting);

}  // namespace commroof::tuning
