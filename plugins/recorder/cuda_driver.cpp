#include "plugins/recorder/cuda_driver.hpp"

#include <array>
#include <cstdint>

#include "plugins/recorder/loaded_libraries.hpp"

namespace commroof::recorder {

CudaDriver::CudaDriver() : library_(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {}

template <class... Arguments>
bool CudaDriver::call(const char* function, Arguments... arguments) const {
  int (*found)(Arguments...) = nullptr;
  return library_ != nullptr && find_function(library_, function, found) && found(arguments...) == 0;
}

int CudaDriver::major_version() const {
  int version = 0;
  return call("cuDriverGetVersion", &version) ? version / 1000 : 0;
}

std::vector<CudaDriver::Gpu> CudaDriver::gpus() const {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::vector<Gpu> gpus;
  int count = 0;
  for (int device = 0; call("cuDeviceGetCount", &count) && device < count; ++device) {
    std::array<char, 256> name{};
    std::array<std::uint8_t, 16> uuid{};
    Gpu& gpu = gpus.emplace_back();
    if (call("cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device))
      gpu.name = name.data();
    if (!call("cuDeviceGetUuid_v2", uuid.data(), device)) continue;
    for (const std::uint8_t byte : uuid) gpu.uuid += {kDigits[byte / 16], kDigits[byte % 16]};
  }
  return gpus;
}

int CudaDriver::current_gpu() const {
  int device = 0;
  return call("cuCtxGetDevice", &device) ? device : -1;
}

void* CudaDriver::last_captured_kernel(void* stream) const {
  constexpr int kCapturing = 1;
  constexpr int kKernelNode = 0;
  int status = 0;
  std::uint64_t capture = 0;
  void* graph = nullptr;
  void** nodes = nullptr;
  const void* edges = nullptr;
  std::size_t count = 0;
  // Only the version of CUDA 12.3 can describe a stream with programmatic dependent launches.
  const bool is_known =
      call("cuStreamGetCaptureInfo_v3", stream, &status, &capture, &graph, &nodes, &edges, &count) ||
      call("cuStreamGetCaptureInfo_v2", stream, &status, &capture, &graph, &nodes, &count);
  if (!is_known || status != kCapturing) return nullptr;
  for (void* const node : std::vector(nodes, nodes + count)) {
    if (int type = -1; call("cuGraphNodeGetType", node, &type) && type == kKernelNode) return node;
  }
  return nullptr;
}

void CudaDriver::ignore_captures() const {
  int relaxed = 2;
  (void)call("cuThreadExchangeStreamCaptureMode", &relaxed);
}

}  // namespace commroof::recorder
