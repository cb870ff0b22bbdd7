#pragma once

#include "result/result.hpp"
#include "util/text.hpp"

namespace commroof::system {

/// Returns the variables that control this process's collectives, sorted and without secrets. `own_variables`
/// names those that commroof put into the environment.
std::vector<Setting> environment_settings(const Strings& own_variables);

/// Adds what NCCL will take from its configuration files.
void add_nccl_file_settings(std::vector<Setting>& settings);

}  // namespace commroof::system
