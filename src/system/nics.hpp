#pragma once

#include "result/machine.hpp"

namespace commroof::system {

/// The RDMA ports and the physical Ethernet interfaces whose link is up, by name. `classes` is sysfs' folder.
std::vector<Nic> read_nics(const std::string& classes = "/sys/class");

}  // namespace commroof::system
