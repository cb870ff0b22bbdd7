#include "system/host_state.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <thread>

#include "system/gpu_state.hpp"
#include "system/nics.hpp"
#include "util/environment.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof::system {
namespace {

/// Returns what follows the key on its line, in files such as /proc/meminfo.
std::optional<std::string> value_after(std::string_view key, std::string_view content) {
  for (std::string_view line : split(content, '\n')) {
    if (!line.starts_with(key)) continue;
    line.remove_prefix(std::min(line.find_first_not_of(" \t:", key.size()), line.size()));
    return std::string(trim(line));
  }
  return std::nullopt;
}

std::optional<std::string> value_in(const std::string& path, std::string_view key) {
  return value_after(key, read_file(path).value_or(""));
}

std::optional<double> number_in(const std::string& path, std::string_view key = "") {
  const std::string value = value_in(path, key).value_or("");
  return parse_real(split(value, ' ').front());
}

struct CgroupFiles {
  std::string_view marker;  ///< It precedes the group's path in /proc/self/cgroup.
  std::string_view mount;
  std::string_view limit;
  std::string_view used;  ///< The key in memory.stat of what cannot be reclaimed.
};

constexpr std::array kCgroupVersions{
    CgroupFiles{":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "},
    CgroupFiles{"::", "/sys/fs/cgroup", "memory.max", "anon "}};

/// Slurm puts the limit on the job, some levels above a task's own group.
double room_in(const std::string& root, const CgroupFiles& files, std::string group) {
  double room = std::numeric_limits<double>::infinity();
  while (true) {
    const std::string folder = fmt::format("{}{}{}/", root, files.mount, group);
    if (const auto limit = number_in(folder + std::string(files.limit)))
      room = std::min(room, *limit - number_in(folder + "memory.stat", files.used).value_or(0));
    if (!contains(group, "/")) return room;
    group.resize(group.rfind('/'));
  }
}

std::vector<int> allowed_cpus() {
  cpu_set_t set;
  std::vector<int> cpus;
  if (sched_getaffinity(0, sizeof(set), &set) != 0) return cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set) != 0) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

struct CpuTicks {
  double idle = 0;
  double total = 0;
};

CpuTicks read_ticks(const std::vector<int>& cpus) {
  constexpr std::size_t kIdle = 4;
  constexpr std::size_t kWaitingForDisk = 5;
  constexpr std::size_t kLastColumn = 8;
  const std::string content = read_file("/proc/stat").value_or("");
  CpuTicks ticks;
  for (const std::string_view line : split(content, '\n')) {
    const auto words = split_words(line);
    if (!line.starts_with("cpu") || words.size() <= kLastColumn) continue;
    if (!std::ranges::binary_search(cpus, parse_integer(words[0].substr(3)).value_or(-1))) continue;
    for (std::size_t column = 1; column <= kLastColumn; ++column) {
      const double count = parse_real(words[column]).value_or(0);
      ticks.total += count;
      if (column == kIdle || column == kWaitingForDisk) ticks.idle += count;
    }
  }
  return ticks;
}

/// The load average lags by a minute and would blame the previous run, so this looks at the present.
std::optional<double> cpu_busy_percent() {
  const std::vector<int> cpus = allowed_cpus();
  const CpuTicks start = read_ticks(cpus);
  std::this_thread::sleep_for(kCpuLoadInterval);
  const CpuTicks end = read_ticks(cpus);
  if (end.total <= start.total) return std::nullopt;
  return std::clamp(100 * (1 - (end.idle - start.idle) / (end.total - start.total)), 0.0, 100.0);
}

Snapshot snapshot_of_cpus() {
  return {.time = utc_now(),
          .load_average = number_in("/proc/loadavg"),
          .cpu_busy_percent = cpu_busy_percent(),
          .memory_available_bytes = available_memory()};
}

bool is_nvidia_display_device(const std::filesystem::directory_entry& device) {
  const std::string folder = device.path().string();
  return value_in(folder + "/vendor", "0x10de") && value_in(folder + "/class", "0x03");
}

/// The names are lscpu's, for the cores that come with GPUs. Grace has the Neoverse-V2.
std::string arm_core_name(std::string_view implementer, std::string_view part) {
  constexpr std::string_view kArm = "0x41";
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kCores{{
      {"0xd0c", "Neoverse-N1"},
      {"0xd40", "Neoverse-V1"},
      {"0xd42", "Cortex-A78AE"},
      {"0xd49", "Neoverse-N2"},
      {"0xd4f", "Neoverse-V2"},
      {"0xd83", "Neoverse-V3AE"},
      {"0xd84", "Neoverse-V3"},
      {"0xd85", "Cortex-X925"},
      {"0xd87", "Cortex-A725"},
  }};
  for (const auto& [number, name] : kCores) {
    if (implementer == kArm && part == number) return std::string(name);
  }
  return fmt::format("Arm core {} of implementer {}", part, implementer);
}

}  // namespace

std::optional<std::string> cpu_name(const std::string& root) {
  const std::string content = read_file(root + "/proc/cpuinfo").value_or("");
  // An Arm kernel gives numbers instead of a model name, and one chip can have several kinds of core.
  Strings cores;
  std::string_view implementer;
  for (const std::string_view line : split(content, '\n')) {
    const std::string_view value = trim(line.substr(line.find(':') + 1));
    if (line.starts_with("CPU implementer")) implementer = value;
    if (line.starts_with("CPU part")) add_unique(cores, arm_core_name(implementer, value));
  }
  return cores.empty() ? value_after("model name", content) : join_in_prose(cores);
}

Host describe_host() {
  Snapshot before = snapshot_of_cpus();
  GpuState state = read_gpu_state();
  before.gpus = std::move(state.gpus);
  Host host{.name = host_name(),
            .cpu = cpu_name(),
            .driver = state.driver,
            .driver_cuda = state.driver_cuda,
            .gpu_state_error = state.error,
            .nics = read_nics(),
            .before = std::move(before)};
  if (const std::size_t cpus = allowed_cpus().size(); cpus > 0) host.cpus = static_cast<int>(cpus);
  if (utsname system{}; uname(&system) == 0) host.kernel = join({system.sysname, system.release}, " ");
  return host;
}

std::optional<Bytes> available_memory(const std::string& root) {
  const auto kibibytes = number_in(root + "/proc/meminfo", "MemAvailable");
  if (!kibibytes) return std::nullopt;
  double available = *kibibytes * kKiB;
  const std::string groups = read_file(root + "/proc/self/cgroup").value_or("");
  for (const std::string_view line : split(groups, '\n')) {
    for (const CgroupFiles& files : kCgroupVersions) {
      const std::size_t at = line.find(files.marker);
      if (at == std::string_view::npos || at != line.find(':')) continue;
      available =
          std::min(available, room_in(root, files, std::string(line.substr(at + files.marker.size()))));
    }
  }
  return static_cast<Bytes>(std::max(available, 0.0));
}

Snapshot read_snapshot() {
  Snapshot snapshot = snapshot_of_cpus();
  snapshot.gpus = read_gpu_state().gpus;
  return snapshot;
}

bool has_nvidia_gpu() {
  // Tegra GPUs are on no PCI bus, and may have no NVML.
  if (file_exists("/dev/nvidia0") || file_exists("/dev/nvgpu") || !read_gpu_state().gpus.empty()) return true;
  std::error_code ignored;
  return std::ranges::any_of(std::filesystem::directory_iterator("/sys/bus/pci/devices", ignored),
                             is_nvidia_display_device);
}

}  // namespace commroof::system
