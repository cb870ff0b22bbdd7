#pragma once

#include "result/machine.hpp"

namespace commroof::system {

struct GpuState {
  std::optional<std::string> driver{};
  std::optional<std::string> driver_cuda{};
  std::vector<Gpu> gpus{};
  std::optional<std::string> error{};  ///< Why NVML gave no answer.
};

/// Through NVML, which starts no CUDA context. What a driver does not report stays unset.
GpuState read_gpu_state();

}  // namespace commroof::system
