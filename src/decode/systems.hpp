#pragma once

#include <span>

#include "hardware/known_hardware.hpp"
#include "result/model.hpp"

namespace commroof::decode {

/// One GPU as its maker states it, without sparsity, and how such GPUs are joined.
struct System {
  std::string_view name;
  std::string_view gpu_name_part;
  double memory_gib;
  double memory_gbs;
  double tflops_16;
  double tflops_8;  ///< 0 without such arithmetic.
  double tflops_4;
  std::string_view link;       ///< As --link spells it.
  int most_gpus;               ///< That such links join.
  bool is_calibrated = false;  ///< The fit had serving times of it.

  [[nodiscard]] hardware::LinkBudget budget() const { return hardware::parse_link(link).value(); }
  [[nodiscard]] bool has_nvlink() const { return link.starts_with("nvlink"); }
  /// Such weights are widened to 16 bits for the arithmetic, where an engine runs them at all.
  [[nodiscard]] bool lacks_units_for(Precision weights) const {
    return (weights == Precision::fp8 && tflops_8 == 0) || (weights == Precision::fp4 && tflops_4 == 0);
  }
};

std::span<const System> all_systems();

/// Also without the ending "_sxm" or "_server". Throws InputError, listing the names.
const System& system_named(std::string_view name);

/// Null for a GPU that is none of them.
const System* system_with_gpu(std::string_view gpu_name);

}  // namespace commroof::decode
