#pragma once

// Written by commroof-calibrate; docs/reference/healthy-model.md says how.
// Fitted to public measurements, whose sources that page lists.

#include "healthy/band.hpp"

namespace commroof::healthy {

// clang-format off
// NOLINTBEGIN(modernize-use-std-numbers)
inline constexpr Calibration kCalibration{
    .constants = {
        .pcie_kernel_us = 4.98,
        .nvlink2_kernel_us = 7.06,
        .nvlink3_kernel_us = 9.61,
        .nvlink4_kernel_us = 4.9,
        .nvlink5_kernel_us = 7.83,
        .xgmi_kernel_us = 11.9,
        .pcie_step_us = 1.23,
        .nvlink2_step_us = 0.81,
        .nvlink3_step_us = 1.04,
        .nvlink4_step_us = 0.805,
        .nvlink5_step_us = 1.19,
        .xgmi_step_us = 0.985,
        .pcie_efficiency = 0.736,
        .nvlink2_efficiency = 0.798,
        .nvlink3_efficiency = 0.787,
        .nvlink4_efficiency = 0.848,
        .nvlink5_efficiency = 0.81,
        .xgmi_efficiency = 0.732,
        .ampere_own_share_gbs = 627,
        .hopper_own_share_gbs = 1010,
        .blackwell_own_share_gbs = 1590,
        .ampere_copy_gbs = 330,
        .hopper_copy_gbs = 585,
        .blackwell_copy_gbs = 698,
        .pcie_root_gbs = 52.1,
        .ll_share = 0.31,
        .ll_share_of_pcie = 0.494,
        .ll_fill_us = 0.498,
        .ll128_share = 0.477,
        .ll128_kernel_factor = 1.86,
        .ll128_step_factor = 1.75,
        .simple_kernel_factor = 2.09,
        .simple_step_factor = 3.4,
        .simple_fill_us = 2.21,
        .nvlink4_nvls_efficiency = 0.676,
        .nvlink5_nvls_efficiency = 0.587,
        .nvls_steps = 34.7,
        .nvls_fill_us = 5.54,
        .steps_per_peer = 0.648,
        .sends_ll_share = 0.0434,
        .sends_ll_share_of_pcie = 0.338,
        .sends_simple_us = 5.49,
        .sends_simple_share = 0.888,
        .sends_fill_us = 1.08,
        .launch_us = 4.19,
        .amd_launch_us = 5.52,
        .graph_launch_us = 3.28,
        .verbs_hop_us = 6.24,
        .efa_hop_us = 25.1,
        .slingshot_hop_us = 9.6,
        .net_ll_share = 0.042,
        .net_ll128_share = 0.603,
        .net_ll128_hop_us = 22.1,
        .net_simple_hop_us = 63.8,
        .net_fill_us = 18.7,
        .start_hops = 1.14,
        .ring_hops_per_node = 0.542,
        .sends_hops = 3.18,
        .tree_link_share = 0.902,
        .tree_nic_share = 0.701,
        .sends_nic_share = 0.864,
    },
    .bands = {{
        {{{0.73, 1.36}, {0.692, 1.46}, {0.916, 1.14}}},  // NVLink and xGMI
        {{{0.813, 1.61}, {0.847, 1.54}, {0.929, 1.09}}},  // NVLink and xGMI, one thread for several GPUs
        {{{0.771, 1.4}, {0.628, 4.8}, {0.694, 8.91}}},  // PCIe
        {{{0.708, 2.11}, {0.609, 2.06}, {0.813, 1.32}}},  // Several nodes
    }},
    .curves = 177,
    .sources = 21};
// NOLINTEND(modernize-use-std-numbers)
// clang-format on

}  // namespace commroof::healthy
