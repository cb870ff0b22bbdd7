#pragma once

// Whether an engine loads a model, and with which KV cache.

#include "decode/engine.hpp"
#include "decode/work.hpp"

namespace commroof::decode {

struct Refusal {
  enum class Cause : std::uint8_t {
    shape,          ///< Heads or a width do not divide by the TP size.
    scale_blocks,   ///< A GPU's part of a matrix would end within a block of scaled weights.
    expert_blocks,  ///< The same, but only in the routed experts, and expert parallelism avoids it.
    precision,      ///< The engine has no kernels for these weights on this GPU, at any TP size.
  };
  Cause cause;
  std::string reason;
};

/// The model must have an architecture. The deployment may lack a system.
std::optional<Refusal> why_it_does_not_load(const Model& model, const Deployment& deployment, Engine engine);

/// Whether every GPU can hold as many whole experts.
inline bool can_spread(const Experts& experts, int gpus) { return experts.count % gpus == 0; }

/// What the engine takes when its KV cache type is left at "auto". The system may be null.
Precision default_cache_precision(const Model& model, Precision weights, Engine engine, const System* system);

/// How an engine is told to keep an FP8 cache. Empty if it cannot.
std::string_view fp8_cache_option(Engine engine);

}  // namespace commroof::decode
