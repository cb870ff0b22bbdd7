#pragma once

#include <chrono>

#include "result/machine.hpp"

namespace commroof::system {

/// A snapshot measures the CPU load over this interval.
inline constexpr std::chrono::milliseconds kCpuLoadInterval{100};

/// Describes this host, including its `before` snapshot.
Host describe_host();
Snapshot read_snapshot();
/// Returns the CPU's model, or on Arm its kinds of core. `root` holds proc.
std::optional<std::string> cpu_name(const std::string& root = "");
/// Returns the host's available memory, or less if a cgroup limits it. `root` holds proc and sys.
std::optional<Bytes> available_memory(const std::string& root = "");

/// Whether there is any sign of an NVIDIA GPU, usable or not.
bool has_nvidia_gpu();

}  // namespace commroof::system
