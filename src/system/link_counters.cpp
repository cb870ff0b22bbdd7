#include "system/link_counters.hpp"

#include "core/shared_library.hpp"
#include "system/nvml_api.hpp"

namespace commroof::system {

LinkCounters read_link_counters(const std::string& uuid) {
  // Started once and never shut down: that takes longer than the operations that are counted.
  static const SharedLibrary library("libnvidia-ml.so.1");
  nvml::Status (*find_gpu)(const char*, nvml::Handle*) = nullptr;
  nvml::Status (*read_fields)(nvml::Handle, int, nvml::Field*) = nullptr;
  static const bool has_started = [] {
    nvml::Status (*start)() = nullptr;
    return library && library.find("nvmlInit_v2", start) && start() == nvml::kSuccess;
  }();
  nvml::Handle gpu = nullptr;
  if (!has_started || !library.find("nvmlDeviceGetHandleByUUID", find_gpu) ||
      !library.find("nvmlDeviceGetFieldValues", read_fields) ||
      find_gpu(uuid.c_str(), &gpu) != nvml::kSuccess) {
    return {};
  }
  const auto read = [&](unsigned id, unsigned scope, Bytes unit) -> std::optional<ByteCounter> {
    nvml::Field field{.id = id, .scope = scope};
    if (read_fields(gpu, 1, &field) != nvml::kSuccess || field.status != nvml::kSuccess) return std::nullopt;
    const bool is_narrow = field.type == nvml::kTypeUnsigned;
    return ByteCounter{field.value | (is_narrow ? 0 : std::uint64_t{field.value_high} << 32U), unit,
                       is_narrow};
  };
  return {.nvlink = {read(nvml::kFieldNvLinkKibSent, nvml::kAllLinks, kKiB),
                     read(nvml::kFieldNvLinkKibReceived, nvml::kAllLinks, kKiB)},
          .pcie = {read(nvml::kFieldPcieBytesSent, 0, 1), read(nvml::kFieldPcieBytesReceived, 0, 1)}};
}

}  // namespace commroof::system
