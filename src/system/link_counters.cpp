#include "system/link_counters.hpp"

#include "system/nvml.hpp"

namespace commroof::system {

LinkCounters read_link_counters(const std::string& uuid) {
  // Started once and never shut down: that takes longer than the operations that are counted.
  static const Nvml library;
  static const bool has_started = library.call("nvmlInit_v2") == nvml::kSuccess;
  if (!has_started) return {};
  const auto gpu = library.get<nvml::Handle>("nvmlDeviceGetHandleByUUID", uuid.c_str());
  if (!gpu) return {};
  const auto read = [&](unsigned id, unsigned scope, Bytes unit) -> std::optional<ByteCounter> {
    const auto field = library.whole_field(*gpu, id, scope);
    if (!field) return std::nullopt;
    const bool is_narrow = field->type == nvml::kTypeUnsigned;
    return ByteCounter{field->value | (is_narrow ? 0 : std::uint64_t{field->value_high} << 32U), unit,
                       is_narrow};
  };
  return {.nvlink = {read(nvml::kFieldNvLinkKibSent, nvml::kAllLinks, kKiB),
                     read(nvml::kFieldNvLinkKibReceived, nvml::kAllLinks, kKiB)},
          .pcie = {read(nvml::kFieldPcieBytesSent, 0, 1), read(nvml::kFieldPcieBytesReceived, 0, 1)}};
}

}  // namespace commroof::system
