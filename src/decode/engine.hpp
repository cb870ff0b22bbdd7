#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace commroof::decode {

enum class Engine : std::uint8_t { vllm, sglang, trtllm, gpt_fast };
constexpr std::array<std::string_view, 4> names_of(Engine /*tag*/) {
  return {"vllm", "sglang", "trtllm", "gpt-fast"};
}

/// Whose all-reduce runs. An engine's own hands large messages, and many GPUs on PCIe, to NCCL.
enum class Kernel : std::uint8_t { vllm, sglang, trtllm, nccl };
constexpr std::array<std::string_view, 4> names_of(Kernel /*tag*/) {
  return {"vllm", "sglang", "trtllm", "nccl"};
}

constexpr std::string_view in_prose(Kernel kernel) {
  constexpr std::array<std::string_view, 4> kNames{"vLLM", "SGLang", "TensorRT-LLM", "NCCL"};
  return kNames.at(static_cast<std::size_t>(kernel));
}

constexpr Kernel kernel_of(Engine engine) {
  constexpr std::array kByEngine{Kernel::vllm, Kernel::sglang, Kernel::trtllm, Kernel::nccl};
  return kByEngine.at(static_cast<std::size_t>(engine));
}

}  // namespace commroof::decode
