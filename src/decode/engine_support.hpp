#pragma once

// Whether an engine loads a model, and with which KV cache.

#include "decode/engine.hpp"
#include "decode/work_per_token.hpp"

namespace commroof::decode {

struct EngineRefusal {
  enum class Cause : std::uint8_t {
    shape,          ///< Heads or an intermediate size do not divide by the TP size.
    weight_blocks,  ///< A GPU's shard of a matrix would end within a block of quantized weights.
    expert_blocks,  ///< That happens only in the routed experts, and expert parallelism avoids it.
    precision,      ///< The engine has no kernels for these weights on this GPU, at any TP size.
  };
  Cause cause;
  std::string reason;
};

/// The model must have an architecture. The deployment may lack a GPU.
std::optional<EngineRefusal> engine_refusal(const Model& model, const Deployment& deployment, Engine engine);

/// What the engine chooses when its KV cache type is left at "auto". The GPU may be null.
Precision default_cache_precision(const Model& model, Precision weights, Engine engine,
                                  const hardware::GpuSpec* gpu);

/// The setting that makes the engine keep an FP8 cache. It is empty if there is none.
std::string_view fp8_cache_option(Engine engine);

}  // namespace commroof::decode
