#include "worker/hardware_options.hpp"

#include "util/enum_names.hpp"
#include "util/environment.hpp"

namespace commroof::worker {

backends::BackendKind HardwareOptions::choose_backend(const std::function<bool()>& has_gpu) const {
  const bool gpu_options = !devices.empty() || nccl_lib;
  if (backend && !has_flag(*backend, backends::kUsesGpus) && gpu_options) {
    throw InputError(fmt::format(
        "--devices and --nccl-lib have no meaning with --backend {}, which uses no GPU.", name_of(*backend)));
  }
  if (backend) return *backend;
  return gpu_options || has_gpu() ? backends::BackendKind::nccl : backends::BackendKind::mpi;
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
