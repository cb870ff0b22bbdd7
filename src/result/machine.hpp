#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/evidence.hpp"
#include "util/units.hpp"

namespace commroof {

struct GpuProcess {
  int pid = 0;
  std::optional<Bytes> memory_bytes{};
};

inline constexpr std::string_view kNvSwitch = "switch";
/// The one reason for throttling that is normal under load.
inline constexpr std::string_view kPowerCapReason = "power cap";

/// The active NVLinks of one GPU that lead to the same peer.
struct NvLinks {
  std::string peer{};  ///< A GPU's bus id, kNvSwitch, or empty if unknown.
  int count = 0;
  std::optional<double> signalling_gbs{};  ///< Per link and direction, as nvidia-smi prints it.
};

struct PcieLink {
  int generation = 0;
  int width = 0;
};

struct Gpu {
  int index = 0;  ///< As nvidia-smi counts, which is not always how CUDA does.
  std::string name{};
  std::string uuid{};
  std::string bus_id{};
  std::optional<Bytes> memory_bytes{};
  std::optional<Bytes> memory_used_bytes{};
  std::optional<int> utilization_percent{};
  std::optional<int> sm_clock_mhz{};
  std::optional<int> sm_clock_max_mhz{};
  std::optional<int> memory_clock_mhz{};
  std::optional<int> temperature_c{};
  std::optional<double> power_w{};
  std::optional<double> power_limit_w{};
  std::optional<std::vector<std::string>> throttling{};
  std::optional<PcieLink> pcie{};
  std::optional<PcieLink> pcie_max{};
  std::vector<NvLinks> nvlinks{};
  std::vector<std::string> paths{};  ///< To each GPU of the host, in the words of `nvidia-smi topo -m`.
  std::optional<std::vector<GpuProcess>> processes{};
};

struct ByteCounter {
  std::uint64_t count = 0;
  Bytes unit = 1;
  bool is_narrow = false;  ///< It wraps at 2^32.
};

/// What one GPU has sent and received so far.
struct LinkCounters {
  using Directions = std::array<std::optional<ByteCounter>, 2>;
  Directions nvlink{};
  Directions pcie{};
};

struct Snapshot {
  std::string time{};
  std::optional<double> load_average{};
  std::optional<double> cpu_busy_percent{};
  std::optional<Bytes> memory_available_bytes{};
  std::vector<Gpu> gpus{};
};

inline constexpr std::string_view kPlainEthernet = "Ethernet";

struct Nic {
  std::string name{};
  std::optional<double> gigabits{};
  std::vector<std::string> paths{};   ///< From each GPU.
  std::optional<std::string> kind{};  ///< InfiniBand, RoCE, EFA, or kPlainEthernet, which has no RDMA.
  /// What it adds to the host's rate, where that is not `gigabits`: more for a bond, and less for a port that
  /// shows twice or is faster than its PCIe link.
  std::optional<double> usable_gigabits{};
};

struct Host {
  std::string name{};
  std::optional<std::string> kernel{};
  std::optional<std::string> cpu{};
  std::optional<int> cpus{};  ///< Those that the job may use.
  std::optional<std::string> driver{};
  std::optional<std::string> driver_cuda{};
  std::optional<std::string> gpu_state_error{};  ///< Why the snapshots list no GPU.
  std::vector<Nic> nics{};                       ///< Those whose link is up.
  Snapshot before{};
  std::optional<Snapshot> after{};
};

/// What another tool's output says about a machine.
struct Topology {
  Source source{};
  /// Whether it tells which GPUs NVLink joins. A cloud's XML file may list the PCI tree alone.
  bool shows_links = false;
  std::vector<Gpu> gpus{};
  std::vector<Nic> nics{};
  std::vector<Clue> clues{};
};

int nvlinks_to(const Gpu& gpu, std::string_view peer);
/// Directly, or through the switches.
int nvlinks_between(const Gpu& a, const Gpu& b);
/// The NVLinks between two GPUs, by a matrix from `nvidia-smi topo -m` or else by the peers of their links.
int links_between(const Gpu& from, const Gpu& to);
/// Whether NVLink leads from each of these GPUs to every other, through none but these.
bool are_joined_by_nvlink(const std::vector<const Gpu*>& gpus);
std::int64_t count_nvlinks(const std::vector<Gpu>& gpus);

/// 12040 is "12.4".
std::string format_cuda_version(int code);

}  // namespace commroof
