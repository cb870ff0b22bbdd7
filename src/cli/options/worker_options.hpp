#pragma once

#include "cli/command.hpp"
#include "worker/hardware_options.hpp"
#include "worker/job_options.hpp"

namespace commroof::cli {

void add_options(std::vector<Option>& options, worker::JobOptions& job);
void add_options(std::vector<Option>& options, worker::HardwareOptions& hardware);

}  // namespace commroof::cli
