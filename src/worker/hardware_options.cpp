#include "worker/hardware_options.hpp"

#include "util/environment.hpp"

namespace commroof::worker {

BackendKind HardwareOptions::choose_backend(const std::function<bool()>& has_gpu) const {
  const bool gpu_options = !devices.empty() || nccl_lib;
  if (backend == BackendKind::mpi && gpu_options) {
    throw InputError("--devices and --nccl-lib have no meaning with --backend mpi, which uses no GPU.");
  }
  if (backend) return *backend;
  return gpu_options || has_gpu() ? BackendKind::nccl : BackendKind::mpi;
}

std::vector<VisibleGpu> HardwareOptions::select(const std::vector<VisibleGpu>& visible) const {
  if (devices.empty()) return visible;
  std::vector<VisibleGpu> selected;
  for (const int index : devices) {
    if (static_cast<std::size_t>(index) >= visible.size()) {
      const auto narrowed = environment_value("CUDA_VISIBLE_DEVICES");
      throw InputError(fmt::format("--devices names GPU {}, but CUDA shows {}, numbered from 0{}.", index,
                                   counted(visible.size(), "GPU"),
                                   narrowed ? fmt::format(" (CUDA_VISIBLE_DEVICES={})", *narrowed) : ""));
    }
    selected.push_back(visible[static_cast<std::size_t>(index)]);
  }
  return selected;
}

}  // namespace commroof::worker
