#include "decode/systems.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/suggestion.hpp"
#include "util/text.hpp"

namespace commroof::decode {
namespace {

/// A GPU's name matches the first that it can, so GB200 comes before B200.
constexpr std::array kSystems{
    System{"gb200", "GB200", 185, 8000, 2500, 5000, 10000, "nvlink5", 72},
    System{"gb300", "GB300", 277, 8000, 2500, 5000, 15000, "nvlink5", 72},
    System{"a100_sxm", "A100-SXM4-80GB", 80, 2039, 312, 0, 0, "nvlink3", 8, true},
    System{"h100_sxm", "H100 80GB HBM3", 79.6, 3350, 989, 1979, 0, "nvlink4", 8, true},
    System{"h200_sxm", "NVIDIA H200", 140.4, 4800, 989, 1979, 0, "nvlink4", 8, true},
    System{"b200_sxm", "B200", 179, 7700, 2250, 4500, 9000, "nvlink5", 8, true},
    System{"b300_sxm", "B300", 268.6, 7700, 2250, 4500, 14000, "nvlink5", 8, true},
    System{"l40s", "L40S", 45, 864, 362, 733, 0, "pcie4", 8},
    System{"rtx_pro_6000_server", "RTX PRO 6000 Blackwell Server", 95.6, 1597, 480, 960, 1920, "pcie5", 8},
    System{"b60", "Arc Pro B60", 24, 456, 98, 0, 0, "pcie5x8", 8},
};

}  // namespace

std::span<const System> all_systems() { return kSystems; }

const System& system_named(std::string_view name) {
  std::string wanted = lowercase(name);
  std::ranges::replace(wanted, '-', '_');
  Strings names;
  for (const System& system : kSystems) {
    if (system.name == wanted || system.name == wanted + "_sxm" || system.name == wanted + "_server")
      return system;
    names.emplace_back(system.name);
  }
  std::ranges::sort(names);
  throw InputError(fmt::format(
      "{} For other GPUs, leave out --system and give their all-reduce times with --from or "
      "--latency-us. That gives the ceiling, and with --observed-tok-s the share of communication.",
      not_one_of(name, names)));
}

const System* system_with_gpu(std::string_view gpu_name) {
  // These cards have the module's name, but neither its clocks nor its links.
  if (contains(gpu_name, "NVL") || contains(gpu_name, "PCIe")) return nullptr;
  const auto* const found = std::ranges::find_if(
      kSystems, [&](const System& system) { return contains(gpu_name, system.gpu_name_part); });
  return found == kSystems.end() ? nullptr : found;
}

}  // namespace commroof::decode
