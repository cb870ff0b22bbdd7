#pragma once

#include "hardware/known_hardware.hpp"
#include "result/result.hpp"

namespace commroof::analysis {

inline constexpr std::string_view kMeasuredBasis = "NVML";

/// The topologies that describe the run's machine: those in its own file, or else those that came without
/// runs.
std::vector<const Topology*> topologies_for(const Result& result, const Run& run);
/// The name of the run's GPUs, if they have one name.
std::optional<std::string> gpu_name(const Result& result, const Run& run);
bool uses_amd_gpus(const Result& result, const Run& run);

/// The NICs of a node that serve the GPUs: those given with --nics, or else the fastest that its hosts list.
std::optional<hardware::Nics> fabric_nics(const Result& result, const Run& run);

/// Whether NCCL's nodes are NVLink domains of several hosts, whose NICs are not known.
bool spans_racks(const Result& result, const Run& run);

/// Rounded up.
std::optional<int> ranks_per_node(const Run& run);

/// How many of the NVLinks that such a GPU has on every board are down.
int lost_nvlinks(const Gpu& gpu);
/// Whether the budget was read from GPUs that have lost some.
bool budget_lacks_nvlinks(const Result& result, const Run& run);

/// The links between the GPUs of a node. From --link, the machine's own state, a topology or the GPU's name,
/// in that order.
std::optional<hardware::LinkBudget> gpu_link_budget(const Result& result, const Run& run);

/// What limits the run: the GPUs' links on one node, and the NICs on several. Nothing unless data crossed
/// links whose rates are known.
std::optional<hardware::LinkBudget> link_budget(const Result& result, const Run& run);

/// The PCIe link through which one GPU reaches the NICs.
std::optional<hardware::LinkBudget> gpu_pcie_budget(const Result& result, const Run& run);

/// Link traffic over the line rate.
std::optional<double> share_of(std::optional<double> link_gbs,
                               const std::optional<hardware::LinkBudget>& budget);

}  // namespace commroof::analysis
