#pragma once

#include "decode/deployment.hpp"
#include "decode/latency_curve.hpp"

namespace commroof::decode {

/// How the GPUs are joined, as far as the user has said.
struct Wiring {
  std::optional<int> gpus_per_node{};
  std::optional<hardware::NodeNics> nics{};
  std::optional<hardware::LinkBudget> link{};
};

/// All that a prediction depends on, apart from the split and the load.
struct ServingSetup {
  Model model{};
  std::optional<hardware::GpuSpec> gpu{};
  Wiring wiring{};
  Engine engine = Engine::vllm;
  bool engine_uses_nccl = false;
  Precision weights = Precision::bf16;
  Precision cache = Precision::bf16;
  // These are the user's times.
  LatencyCurves all_reduces{};
  LatencyCurves other_collectives{};
  LatencyCurves own_kernel{};  ///< These time commroof's all-reduce, where it was measured beside another.
  std::vector<NormCurve> with_norm{};
  Strings check_findings{};  ///< These are the ids of the faults that `check` finds in the inputs.

  [[nodiscard]] bool can_predict() const { return gpu && model.architecture; }
  /// It points into the setup.
  [[nodiscard]] Deployment deployed(const Split& split) const {
    return {gpu ? &*gpu : nullptr, split, weights, cache, engine};
  }
  /// Whether this is the GPU that nvidia-smi calls by that name.
  [[nodiscard]] bool has_gpu(std::string_view name) const;

  // These need a GPU.
  [[nodiscard]] int gpus_per_node() const { return wiring.gpus_per_node.value_or(gpu.value().host_gpus); }
  /// More GPUs than these communicate through the NICs.
  [[nodiscard]] int linked_gpus() const { return std::max(gpu.value().rack_gpus, gpus_per_node()); }
  /// The NICs of one node: the given ones, or else those that such GPUs usually come with.
  [[nodiscard]] hardware::NodeNics nics() const;
};

}  // namespace commroof::decode
