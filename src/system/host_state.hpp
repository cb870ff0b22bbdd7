#pragma once

#include "core/machine.hpp"

namespace commroof::system {

/// This host, with its `before` snapshot. Takes a tenth of a second, to see how busy the CPUs are.
Host describe_host();
Snapshot take_snapshot();

/// Whether there is any sign of an NVIDIA GPU, usable or not.
bool has_nvidia_gpu();

}  // namespace commroof::system
