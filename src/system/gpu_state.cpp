#include "system/gpu_state.hpp"

#include <algorithm>

#include "system/nvml.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof::system {
namespace {

using nvml::Handle;

std::string bus_id_of(const nvml::PciInfo& pci) {
  return fmt::format("{:04x}:{:02x}:{:02x}", pci.domain, pci.bus, pci.device);
}

std::optional<Strings> read_throttling(const Nvml& nvml, Handle gpu) {
  constexpr std::array<std::pair<std::uint64_t, std::string_view>, 5> kReasons{{
      {nvml::kPowerCap, kPowerCapReason},
      {nvml::kHardwareSlowdown, "hardware slowdown"},
      {nvml::kSoftwareThermal, "thermal (software)"},
      {nvml::kHardwareThermal, "thermal (hardware)"},
      {nvml::kPowerBrake, "power brake"},
  }};
  auto bits = nvml.get<std::uint64_t>("nvmlDeviceGetCurrentClocksEventReasons", gpu);
  if (!bits) bits = nvml.get<std::uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons", gpu);
  if (!bits) return std::nullopt;
  Strings reasons;
  for (const auto& [bit, name] : kReasons) {
    if ((*bits & bit) != 0) reasons.emplace_back(name);
  }
  return reasons;
}

/// It stays on the GPU between its clients and does no work of its own. The kernel cuts the name short.
bool is_mps_server(unsigned pid) {
  return read_file(fmt::format("/proc/{}/comm", pid)).value_or("").starts_with("nvidia-cuda-mps");
}

std::optional<std::vector<GpuProcess>> read_processes(const Nvml& nvml, Handle gpu) {
  std::vector<nvml::Process> listed(1024);
  auto count = static_cast<unsigned>(listed.size());
  if (nvml.call("nvmlDeviceGetComputeRunningProcesses_v3", gpu, &count, listed.data()) != nvml::kSuccess) {
    return std::nullopt;
  }
  listed.resize(count);
  std::vector<GpuProcess> processes;
  for (const nvml::Process& process : listed) {
    if (is_mps_server(process.pid)) continue;
    processes.push_back({.pid = static_cast<int>(process.pid)});
    if (process.used_memory != nvml::kNotAvailable) processes.back().memory_bytes = process.used_memory;
  }
  return processes;
}

std::optional<PcieLink> read_pcie(const Nvml& nvml, Handle gpu, const char* generation_symbol,
                                  const char* width_symbol) {
  const auto generation = nvml.get<int>(generation_symbol, gpu);
  const auto width = nvml.get<int>(width_symbol, gpu);
  return generation && width ? std::optional(PcieLink{*generation, *width}) : std::nullopt;
}

std::string read_link_peer(const Nvml& nvml, Handle gpu, unsigned link) {
  if (nvml.get<int>("nvmlDeviceGetNvLinkRemoteDeviceType", gpu, link) == nvml::kLinkToSwitch)
    return std::string(kNvSwitch);
  const auto pci = nvml.get<nvml::PciInfo>("nvmlDeviceGetNvLinkRemotePciInfo_v2", gpu, link);
  if (!pci) return "";
  // A switch that a virtual machine cannot see has an address of all ones; NCCL reads it the same way.
  return pci->bus == 0xFF && pci->domain >= 0xFFFF ? std::string(kNvSwitch) : bus_id_of(*pci);
}

std::vector<NvLinks> read_nvlinks(const Nvml& nvml, Handle gpu) {
  constexpr unsigned kLinksOfOlderDrivers = 18;
  const unsigned links = std::max(nvml.field(gpu, nvml::kFieldLinkCount).value_or(0), kLinksOfOlderDrivers);
  std::vector<NvLinks> bundles;
  for (unsigned link = 0; link < links; ++link) {
    auto state = nvml.field(gpu, nvml::kFieldLinkState, link);
    if (!state) state = nvml.get<unsigned>("nvmlDeviceGetNvLinkState", gpu, link);
    if (state != nvml::kLinkEnabled && state != nvml::kLinkAsleep) continue;

    const std::string peer = read_link_peer(nvml, gpu, link);
    auto bundle = std::ranges::find(bundles, peer, &NvLinks::peer);
    if (bundle == bundles.end()) bundle = bundles.insert(bundle, {.peer = peer});
    ++bundle->count;
    auto speed = nvml.field(gpu, nvml::kFieldLinkSpeed, link);
    if (!speed) speed = nvml.field(gpu, nvml::kFieldCommonLinkSpeed);
    if (speed > 0U) bundle->signalling_gbs = *speed / 1e3;
  }
  return bundles;
}

std::optional<double> read_watts(const Nvml& nvml, const char* symbol, Handle gpu) {
  const auto milliwatts = nvml.get<unsigned>(symbol, gpu);
  return milliwatts ? std::optional(*milliwatts / 1e3) : std::nullopt;
}

Gpu read_gpu(const Nvml& nvml, Handle handle, int index) {
  Gpu gpu{
      .index = index,
      .name = nvml.get_text("nvmlDeviceGetName", handle).value_or(""),
      .uuid = nvml.get_text("nvmlDeviceGetUUID", handle).value_or(""),
      .sm_clock_mhz = nvml.get<int>("nvmlDeviceGetClockInfo", handle, nvml::kSmClock),
      .sm_clock_max_mhz = nvml.get<int>("nvmlDeviceGetMaxClockInfo", handle, nvml::kSmClock),
      .memory_clock_mhz = nvml.get<int>("nvmlDeviceGetClockInfo", handle, nvml::kMemoryClock),
      .temperature_c = nvml.get<int>("nvmlDeviceGetTemperature", handle, nvml::kGpuTemperature),
      .power_w = read_watts(nvml, "nvmlDeviceGetPowerUsage", handle),
      .power_limit_w = read_watts(nvml, "nvmlDeviceGetEnforcedPowerLimit", handle),
      .throttling = read_throttling(nvml, handle),
      .pcie =
          read_pcie(nvml, handle, "nvmlDeviceGetCurrPcieLinkGeneration", "nvmlDeviceGetCurrPcieLinkWidth"),
      .pcie_max =
          read_pcie(nvml, handle, "nvmlDeviceGetMaxPcieLinkGeneration", "nvmlDeviceGetMaxPcieLinkWidth"),
      .nvlinks = read_nvlinks(nvml, handle),
      .processes = read_processes(nvml, handle),
  };
  if (const auto pci = nvml.get<nvml::PciInfo>("nvmlDeviceGetPciInfo_v3", handle))
    gpu.bus_id = bus_id_of(*pci);
  if (const auto memory = nvml.get<nvml::MemoryInfo>("nvmlDeviceGetMemoryInfo_v2", handle)) {
    gpu.memory_bytes = memory->total;
    gpu.memory_used_bytes = memory->used;
  }
  if (const auto use = nvml.get<nvml::Utilization>("nvmlDeviceGetUtilizationRates", handle)) {
    gpu.utilization_percent = static_cast<int>(use->gpu);
  }
  return gpu;
}

std::string pcie_path(std::optional<int> common_ancestor) {
  constexpr std::array<const char*, 6> kByLevel{"PIX", "PIX", "PXB", "PHB", "NODE", "SYS"};
  const auto level = static_cast<std::size_t>(common_ancestor.value_or(-10) / 10);
  return level < kByLevel.size() ? kByLevel.at(level) : "?";
}

void add_paths(const Nvml& nvml, const std::vector<Handle>& handles, std::vector<Gpu>& gpus) {
  for (std::size_t from = 0; from < gpus.size(); ++from) {
    for (std::size_t to = 0; to < gpus.size(); ++to) {
      std::string& path = gpus[from].paths.emplace_back("X");
      if (from == to) continue;
      const int links = nvlinks_between(gpus[from], gpus[to]);
      path =
          links > 0
              ? fmt::format("NV{}", links)
              : pcie_path(nvml.get<int>("nvmlDeviceGetTopologyCommonAncestor", handles[from], handles[to]));
    }
  }
}

}  // namespace

GpuState read_gpu_state() {
  const Nvml nvml;
  if (!nvml.is_installed()) return {.error = "NVML (libnvidia-ml.so.1) is not installed"};
  if (const nvml::Status status = nvml.call("nvmlInit_v2"); status != nvml::kSuccess) {
    return {.error = "NVML did not start: " + nvml.explain(status)};
  }

  GpuState state{.driver = nvml.get_text("nvmlSystemGetDriverVersion")};
  if (const auto cuda = nvml.get<int>("nvmlSystemGetCudaDriverVersion"))
    state.driver_cuda = format_cuda_version(*cuda);
  std::vector<Handle> handles;
  const int count = nvml.get<int>("nvmlDeviceGetCount_v2").value_or(0);
  for (int index = 0; index < count; ++index) {
    // A GPU that a cgroup withholds is counted but cannot be opened.
    if (const auto handle = nvml.get<Handle>("nvmlDeviceGetHandleByIndex_v2", static_cast<unsigned>(index))) {
      handles.push_back(*handle);
      state.gpus.push_back(read_gpu(nvml, *handle, index));
    }
  }
  add_paths(nvml, handles, state.gpus);
  nvml.call("nvmlShutdown");
  return state;
}

LinkCounters read_link_counters(const std::string& uuid) {
  // NVML is never shut down here, because starting it takes longer than the operations that are counted.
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
