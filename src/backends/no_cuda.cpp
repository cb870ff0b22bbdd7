#include "backends/cuda/stress/stress.hpp"
#include "backends/gpu.hpp"

namespace commroof::backends {
namespace {

[[noreturn]] void refuse_without_cuda() {
  throw MeasurementError(
      "this commroof was built without a CUDA toolkit. Run scripts/quickstart on this machine: it installs "
      "one and builds again.");
}

}  // namespace

std::vector<VisibleGpu> list_gpus() { refuse_without_cuda(); }
void use_gpu(int /*index*/) { refuse_without_cuda(); }
Bytes try_gpu(int /*index*/) { refuse_without_cuda(); }
int multiprocessor_count(int /*index*/) { refuse_without_cuda(); }
bool is_mps_client(int /*index*/) { refuse_without_cuda(); }
int compute_capability(int /*index*/) { refuse_without_cuda(); }

std::unique_ptr<bench::Backend> open_nccl_backend(const RankLayout& /*layout*/, int /*thread*/,
                                                  NcclSetup&& /*setup*/) {
  refuse_without_cuda();
}

std::unique_ptr<bench::Backend> open_kernel_backend(const RankLayout& /*layout*/,
                                                    bootstrap::RankGroup& /*threads*/, int /*thread*/,
                                                    const KernelSettings& /*settings*/) {
  refuse_without_cuda();
}

#define BACKEND(...)
#define CUDA_BACKEND(name, function, ...) \
  std::unique_ptr<BackendFactory> function(const BackendOptions&) { refuse_without_cuda(); }
#include "backends/backends.def"

}  // namespace commroof::backends

namespace commroof::stress {

bool run_as_threads(const StressRequest& /*request*/) { backends::refuse_without_cuda(); }
bool run_as_processes(const StressRequest& /*request*/) { backends::refuse_without_cuda(); }

}  // namespace commroof::stress
