#include "backends/gpu.hpp"
#include "util/error.hpp"

namespace commroof::backends {
namespace {

[[noreturn]] void refuse() {
  throw MeasurementError(
      "this commroof was built without a CUDA toolkit. Run scripts/quickstart on this machine: it installs "
      "one and builds again.");
}

}  // namespace

std::vector<VisibleGpu> list_gpus() { refuse(); }
Bytes try_gpu(int /*index*/) { refuse(); }
int multiprocessor_count(int /*index*/) { refuse(); }
int compute_capability(int /*index*/) { refuse(); }

std::vector<Connection> connect(const NcclLibrary& /*library*/, const nccl::UniqueId& /*id*/,
                                const bench::Seat& /*seat*/, std::span<const int> /*gpus*/) {
  refuse();
}

std::unique_ptr<bench::Backend> open_nccl_backend(const NcclLibrary& /*library*/, const bench::Seat& /*seat*/,
                                                  std::vector<Connection> /*connections*/,
                                                  Registration /*registration*/, LineUp /*line_up*/) {
  refuse();
}

std::unique_ptr<bench::Backend> open_kernel_backend(const KernelSeat& /*seat*/,
                                                    const KernelSettings& /*settings*/) {
  refuse();
}

}  // namespace commroof::backends
