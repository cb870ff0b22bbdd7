#pragma once

#include <string>

#include "result/machine.hpp"

namespace commroof::system {

/// Of the GPU with that UUID. Whatever NVML does not count stays unset.
LinkCounters read_link_counters(const std::string& uuid);

}  // namespace commroof::system
