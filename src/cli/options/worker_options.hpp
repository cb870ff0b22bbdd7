#pragma once

#include "cli/command.hpp"
#include "worker/hardware_options.hpp"
#include "worker/worker_process.hpp"

namespace commroof::cli {

void add_options(std::vector<Option>& options, worker::ProcessOptions& process);
void add_options(std::vector<Option>& options, worker::HardwareOptions& hardware);

}  // namespace commroof::cli
