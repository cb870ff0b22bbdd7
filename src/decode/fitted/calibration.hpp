#pragma once

// Written by commroof-calibrate; docs/reference/decode-model.md says how.
// Fitted to measurements from NVIDIA's aiconfigurator (Apache-2.0) and from gpt-fast's README.

#include "decode/calibration.hpp"

namespace commroof::decode {

// clang-format off
// NOLINTBEGIN(modernize-use-std-numbers)
inline constexpr std::array<MeasuredKind, 28> kMeasuredKinds{{
    {"a100_sxm", Engine::gpt_fast, Precision::bf16, false, false},
    {"b200_sxm", Engine::vllm, Precision::fp8, false, false},
    {"b200_sxm", Engine::vllm, Precision::fp8, true, false},
    {"b200_sxm", Engine::vllm, Precision::fp4, false, false},
    {"b200_sxm", Engine::vllm, Precision::fp4, true, false},
    {"b200_sxm", Engine::vllm, Precision::int4, true, false},
    {"b200_sxm", Engine::sglang, Precision::bf16, true, false},
    {"b200_sxm", Engine::sglang, Precision::fp8, true, false},
    {"b200_sxm", Engine::sglang, Precision::fp4, true, false},
    {"b200_sxm", Engine::trtllm, Precision::fp8, false, false},
    {"b200_sxm", Engine::trtllm, Precision::fp8, true, false},
    {"b200_sxm", Engine::trtllm, Precision::fp8, true, true},
    {"b200_sxm", Engine::trtllm, Precision::fp4, false, false},
    {"b200_sxm", Engine::trtllm, Precision::fp4, true, false},
    {"b200_sxm", Engine::trtllm, Precision::fp4, true, true},
    {"b300_sxm", Engine::vllm, Precision::fp4, true, false},
    {"b300_sxm", Engine::sglang, Precision::bf16, true, false},
    {"b300_sxm", Engine::sglang, Precision::fp8, true, false},
    {"b300_sxm", Engine::sglang, Precision::fp4, true, false},
    {"h100_sxm", Engine::vllm, Precision::fp4, true, false},
    {"h100_sxm", Engine::trtllm, Precision::fp8, false, false},
    {"h100_sxm", Engine::trtllm, Precision::fp8, true, false},
    {"h200_sxm", Engine::vllm, Precision::fp8, false, false},
    {"h200_sxm", Engine::sglang, Precision::fp8, false, false},
    {"h200_sxm", Engine::sglang, Precision::fp8, true, false},
    {"h200_sxm", Engine::trtllm, Precision::fp8, false, false},
    {"h200_sxm", Engine::trtllm, Precision::fp8, true, false},
    {"h200_sxm", Engine::trtllm, Precision::fp8, true, true},
}};

inline constexpr Calibration kCalibration{
    .constants = {
        .weight_efficiency = 0.933,
        .four_bit_efficiency = 0.633,
        .cache_efficiency = 0.641,
        .matmul_efficiency = 0.593,
        .expert_matmul_efficiency = 0.181,
        .routing_evenness = 0.577,
        .expert_imbalance = 0.176,
        .expert_tile_tokens = 61.7,
        .dequantize_operations = 13.3,
        .shard_overhead_width = 52.1,
        .activation_passes = 6,
        .expert_passes = 5.48,
        .routing_kernels = 2.43,
        .latent_kernels = 2.79,
        .indexer_kernels = 16.3,
        .linear_kernels = 1.12,
        .block_scale_kernels = 5.83,
        .unfused_shared_expert_kernels = 6.97,
        .vllm_kernel_us = 4.98,
        .sglang_kernel_us = 4.61,
        .trtllm_kernel_us = 3.57,
        .gpt_fast_kernel_us = 4.78,
        .prefill_kernel_us = 9.28,
        .vllm_request_us = 3.94,
        .sglang_request_us = 22.3,
        .trtllm_request_us = 8.15,
        .prefill_gathering_steps = 2.88,
        .trtllm_prefill_wait_share = 0.14,
    },
    .exchange = {
        .link_floor_us = 15.2,
        .link_efficiency = 0.542,
        .network_floor_us = 25,
        .network_efficiency = 0.924,
    },
    .bands = {
        .dense = {.low = 0.846, .high = 1.22},
        .with_experts = {.low = 0.756, .high = 1.4},
        .long_prompts = {.low = 0.387, .high = 1.34},
    },
    .kinds = kMeasuredKinds};
// NOLINTEND(modernize-use-std-numbers)
// clang-format on

}  // namespace commroof::decode
