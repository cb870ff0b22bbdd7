#pragma once

#include "result/result.hpp"
#include "util/text.hpp"

namespace commroof::system {

/// The variables that steer this process's collectives, by name, without secrets. `set_by_us` names those
/// that commroof put into the environment.
std::vector<Setting> environment_settings(const Strings& set_by_us);

/// Adds what NCCL will take from its configuration files.
void add_nccl_file_settings(std::vector<Setting>& settings);

}  // namespace commroof::system
