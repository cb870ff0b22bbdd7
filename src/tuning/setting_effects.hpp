#pragma once

// These functions find out what one setting of a `--try` list does on this machine.

#include <functional>

#include "tuning/benchmarker.hpp"

namespace commroof::tuning {

/// Returns nothing if the setting should be run, and otherwise why that would be unsafe or pointless.
std::optional<TriedSetting> effect_without_running(const TuneTarget& target, const Variable& setting,
                                                   const std::function<bool()>& allows_ll128);

TriedSetting effect_from_traces(const TuneTarget& target, const Variable& setting,
                                const TrialResults& defaults, const TrialResults& with_setting);

}  // namespace commroof::tuning
