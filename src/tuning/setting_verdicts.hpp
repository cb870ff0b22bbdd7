#pragma once

// What one setting of somebody's list does here.

#include <functional>

#include "tuning/lab.hpp"

namespace commroof::tuning {

/// For a setting that is not to be applied, because that would be unsafe or would show nothing.
std::optional<TriedSetting> verdict_without_trying(const Goal& goal, const Variable& setting,
                                                   const std::function<bool()>& allows_ll128);

TriedSetting verdict_from_traces(const Goal& goal, const Variable& setting, const Reading& defaults,
                                 const Reading& with_setting);

}  // namespace commroof::tuning
