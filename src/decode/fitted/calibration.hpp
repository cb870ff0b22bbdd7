#pragma once

// Written by commroof-calibrate; docs/decode-model.md says how.
// Fitted to measurements from NVIDIA's aiconfigurator (Apache-2.0) and from gpt-fast's README.

#include "decode/prediction.hpp"

namespace commroof::decode {

// clang-format off
// NOLINTBEGIN(modernize-use-std-numbers)
inline constexpr Calibration kCalibration{
    .constants = {
        .weight_efficiency = 0.882,
        .four_bit_efficiency = 0.627,
        .cache_efficiency = 0.836,
        .routing_exponent = 0.927,
        .vllm_kernel_us = 4.81,
        .sglang_kernel_us = 5.66,
        .trtllm_kernel_us = 3.69,
        .gpt_fast_kernel_us = 4.41,
        .request_us = 6.22,
        .prefill_efficiency = 0.606,
        .prefill_expert_efficiency = 0.188,
        .prefill_passes = 14.7,
        .prefill_kernel_us = 15.6,
    },
    .band = {.coverage = 0.9, .low = 0.818, .high = 1.29},
    .systems = "a100_sxm b200_sxm b300_sxm h100_sxm h200_sxm"};
// NOLINTEND(modernize-use-std-numbers)
// clang-format on

}  // namespace commroof::decode
