#include "backends/cuda/pattern_kernels.hpp"
#include "backends/gpu.hpp"
#include "commroof/communicator/runtime.hpp"
#include "system/host_state.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/shared_library.hpp"
#include "util/text.hpp"

namespace commroof::backends {
namespace {

using kernel::detail::check;

/// Formats it as NVML and nvidia-smi do.
std::string format_uuid(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  int at = 0;
  for (const char byte : uuid.bytes) {
    const bool starts_group = at == 0 || (at >= 4 && at <= 10 && at % 2 == 0);
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", static_cast<unsigned char>(byte));
    ++at;
  }
  return text;
}

std::string explain_missing_gpus(cudaError_t status) {
  if (status == cudaErrorInsufficientDriver) {
    constexpr int kMinDriverCuda = 12'000;
    int driver = 0;
    (void)cudaDriverGetVersion(&driver);  // Leaves 0 without a driver.
    if (driver == 0) {
      return "the NVIDIA driver's libcuda.so.1 cannot be loaded. Install the driver. In a container, pass "
             "--gpus all, or in Kubernetes request nvidia.com/gpu.";
    }
    return fmt::format(
        "the driver supports CUDA {}, and this commroof was built with CUDA {}. {}",
        format_cuda_version(driver), format_cuda_version(CUDART_VERSION),
        driver < kMinDriverCuda
            ? "Update the driver to 525 or later."
            : "Update the driver, use commroof's tarball, or build on this machine with scripts/build.");
  }
  if (const auto visible = environment_value("CUDA_VISIBLE_DEVICES");
      visible && status == cudaErrorNoDevice) {
    return fmt::format(
        "CUDA_VISIBLE_DEVICES='{}' leaves no GPU visible. Unset it, or name a GPU of this machine.",
        *visible);
  }
  if (status == cudaErrorSystemNotReady) {
    return "CUDA says that the system is not ready. With NVSwitches, start the nvidia-fabricmanager service.";
  }
  return fmt::format("CUDA offers no GPU: {} ({}).", cudaGetErrorString(status), cudaGetErrorName(status));
}

cudaDeviceProp properties_of(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), fmt::format("describing GPU {}", index));
  return properties;
}

}  // namespace

Device describe_gpu(int index) {
  const cudaDeviceProp gpu = properties_of(index);
  return {.index = index,
          .name = gpu.name,
          .bus_id = fmt::format("{:04x}:{:02x}:{:02x}", gpu.pciDomainID, gpu.pciBusID, gpu.pciDeviceID),
          .uuid = format_uuid(gpu.uuid)};
}

void use_gpu(int index) {
  check(cudaSetDevice(index), fmt::format("opening GPU {}", index));
  check(cuda::load_pattern_kernels(), fmt::format("loading kernels on GPU {}", index));
}

Bytes free_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "reading the free memory");
  int index = 0;
  int is_integrated = 0;
  check(cudaGetDevice(&index), "asking for the current GPU");
  check(cudaDeviceGetAttribute(&is_integrated, cudaDevAttrIntegrated, index), "describing the current GPU");
  // A GB10 uses the host's memory. CUDA counts the page cache as taken, although an allocation reclaims it.
  return is_integrated != 0 ? system::available_memory().value_or(free) : free;
}

std::vector<VisibleGpu> list_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) throw MeasurementError(explain_missing_gpus(status));
  std::vector<VisibleGpu> gpus;
  for (int index = 0; index < count; ++index) {
    const Device gpu = describe_gpu(index);
    gpus.push_back({.index = index, .name = gpu.name.value_or(""), .uuid = gpu.uuid.value_or("")});
  }
  return gpus;
}

Bytes try_gpu(int index) {
  use_gpu(index);
  const auto stream = kernel::detail::make_stream();
  const auto element = kernel::detail::allocate(sizeof(float));
  const std::string doing = fmt::format("running a kernel on GPU {}", index);
  check(cuda::launch_fill({element.get(), 1, 1}, {}, stream.get()), doing);
  check(cudaStreamSynchronize(stream.get()), doing);
  return free_memory();
}

int multiprocessor_count(int index) { return properties_of(index).multiProcessorCount; }

bool is_mps_client(int index) {
  // The driver is asked, because a runtime before CUDA 12.3 does not know cudaDevAttrMpsEnabled.
  constexpr int kMpsEnabled = 133;
  const SharedLibrary driver("libcuda.so.1");
  int (*get_attribute)(int*, int, int) = nullptr;
  int is_enabled = 0;
  return driver && driver.find("cuDeviceGetAttribute", get_attribute) &&
         get_attribute(&is_enabled, kMpsEnabled, index) == 0 && is_enabled != 0;
}

int compute_capability(int index) {
  const cudaDeviceProp gpu = properties_of(index);
  return (10 * gpu.major) + gpu.minor;
}

}  // namespace commroof::backends
