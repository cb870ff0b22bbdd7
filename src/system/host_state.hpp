#pragma once

#include <chrono>

#include "result/machine.hpp"

namespace commroof::system {

/// A snapshot watches this long how busy the CPUs are.
inline constexpr std::chrono::milliseconds kTimeToSeeLoad{100};

/// This host, with its `before` snapshot.
Host describe_host();
Snapshot take_snapshot();
/// The host's figure, or less if a container's or batch job's cgroup leaves less. `root` holds proc and sys.
std::optional<Bytes> available_memory(const std::string& root = "");

/// Whether there is any sign of an NVIDIA GPU, usable or not.
bool has_nvidia_gpu();

}  // namespace commroof::system
