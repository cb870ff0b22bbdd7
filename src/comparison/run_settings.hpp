#pragma once

// Which of a run's settings belong to its configuration.

#include <map>
#include <set>

#include "result/result.hpp"

namespace commroof::comparison {

/// Other tools' tables list no settings unless NCCL's debug lines are among them, so there a missing setting
/// proves nothing.
bool states_settings(const Run& run);

using SettingValues = std::map<std::string, std::string>;

/// Leaves out those that only name a job, a log or a place, such as NCCL_COMM_ID. Of a path it keeps the
/// file's name.
SettingValues configuring_settings(const Run& run);

/// Settings such as NCCL_IB_HCA name a host's own devices, and so differ between hosts by nature. These are
/// the ones that had several values on one host, which is an experiment.
std::set<std::string> device_lists_under_test(const std::vector<const Run*>& runs);

/// The settings that repeats must share. Of a list of devices that is not under test, only its length counts.
SettingValues settings_to_share(const Run& run, const std::set<std::string>& under_test);

}  // namespace commroof::comparison
