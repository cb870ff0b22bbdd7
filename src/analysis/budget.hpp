#pragma once

#include <optional>
#include <string>

#include "core/result.hpp"

namespace commroof::analysis {

/// What a GPU's links can carry, in GB/s in one direction.
struct LinkBudget {
  std::string links{};  ///< Such as "18 NVLinks per GPU".
  double line_gbs = 0;
  std::optional<double> signalling_gbs{};  ///< With the encoding's overhead, as nvidia-smi prints it.
  double attainable_gbs = 0;               ///< Less packet overhead, by NCCL's own model.
};

LinkBudget nvlink_budget(int links, double signalling_gbs_per_link);
std::optional<LinkBudget> pcie_budget(PcieLink link);

/// That of the run's worst-connected GPU. Nothing unless data crossed links whose rates are known.
std::optional<LinkBudget> link_budget(const Result& result, const Run& run);

/// Link traffic over the line rate.
std::optional<double> share_of(std::optional<double> link_gbs, const std::optional<LinkBudget>& budget);

}  // namespace commroof::analysis
