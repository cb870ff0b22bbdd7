#pragma once

#include "observations.hpp"

namespace commroof::calibration {

struct Unknown {
  std::string_view name;
  double decode::Constants::* member;
  double prior;  ///< Where the search starts, and where a constant stays that the data says little about.
};

/// In the order of the members.
inline constexpr std::array kUnknowns{
    Unknown{"weight_efficiency", &decode::Constants::weight_efficiency, 0.8},
    Unknown{"four_bit_efficiency", &decode::Constants::four_bit_efficiency, 0.65},
    Unknown{"cache_efficiency", &decode::Constants::cache_efficiency, 0.75},
    Unknown{"routing_exponent", &decode::Constants::routing_exponent, 0.9},
    Unknown{"vllm_kernel_us", &decode::Constants::vllm_kernel_us, 5},
    Unknown{"sglang_kernel_us", &decode::Constants::sglang_kernel_us, 5},
    Unknown{"trtllm_kernel_us", &decode::Constants::trtllm_kernel_us, 5},
    Unknown{"gpt_fast_kernel_us", &decode::Constants::gpt_fast_kernel_us, 5},
    Unknown{"request_us", &decode::Constants::request_us, 10},
    Unknown{"prefill_efficiency", &decode::Constants::prefill_efficiency, 0.6},
    Unknown{"prefill_expert_efficiency", &decode::Constants::prefill_expert_efficiency, 0.33},
    Unknown{"prefill_passes", &decode::Constants::prefill_passes, 15},
    Unknown{"prefill_kernel_us", &decode::Constants::prefill_kernel_us, 10}};
static_assert(kUnknowns.size() * sizeof(double) == sizeof(decode::Constants));

/// Robust least squares on the logarithms of the times. The same observations give the same constants.
decode::Constants fit(const Observations& observations);

}  // namespace commroof::calibration
