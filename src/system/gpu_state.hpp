#pragma once

#include "result/machine.hpp"

namespace commroof::system {

struct GpuState {
  std::optional<std::string> driver{};
  std::optional<std::string> driver_cuda{};
  std::vector<Gpu> gpus{};
  std::optional<std::string> error{};  ///< Why NVML gave no answer.
};

/// Reads the state through NVML, which creates no CUDA context. What a driver does not report stays unset.
GpuState read_gpu_state();
/// Reads the byte counters of the GPU with that UUID. What NVML does not count stays unset.
LinkCounters read_link_counters(const std::string& uuid);

}  // namespace commroof::system
