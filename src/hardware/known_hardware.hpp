#pragma once

#include <optional>
#include <string>

#include "result/machine.hpp"

namespace commroof::hardware {

/// What links can carry, in GB/s in one direction: one GPU's within a node, or one node's NICs.
struct LinkBudget {
  enum class Kind : std::uint8_t { nvlink, pcie, network, other };

  Kind kind = Kind::other;
  std::string links{};  ///< Such as "18 NVLinks per GPU".
  double line_gbs = 0;
  std::optional<double> signalling_gbs{};  ///< With the encoding's overhead, as nvidia-smi prints it.
  double attainable_gbs = 0;               ///< Less packet overhead.
  std::string basis{};                     ///< Where the figures come from.
  bool assumed = false;                    ///< From the GPU's name alone.
};

LinkBudget nvlink_budget(int links, double signalling_gbs_per_link);
std::optional<LinkBudget> pcie_budget(PcieLink link);
LinkBudget network_budget(int nics, double gigabits);

/// "450" in GB/s, "nvlink4", "nvlink3x4", "pcie5" or "pcie4x8".
std::optional<LinkBudget> parse_link(std::string_view text);

struct Nics {
  int count;
  double gigabits;
};
/// "8x400".
std::optional<Nics> parse_nics(std::string_view text);

struct KnownGpu {
  std::string_view name_part;
  int nvlinks = 0;
  double nvlink_signalling_gbs = 0;
  int pcie_generation = 0;  ///< 0 for a GPU that reaches its NICs through a Grace CPU.
  /// A Ring's peak busbw over all links, where one of NCCL's maintainers has stated it.
  double healthy_gbs = 0;
  std::string_view healthy_source{};
  /// The peak busbw of an all-reduce on eight GPUs whose switches reduce (NVLS).
  double nvls_gbs = 0;
  std::string_view nvls_source{};
};

const KnownGpu* find_known_gpu(std::string_view name);

}  // namespace commroof::hardware
