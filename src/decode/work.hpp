#pragma once

// What one GPU must read and compute for a model, by counting alone: nothing here is fitted.

#include "decode/systems.hpp"
#include "result/model.hpp"
#include "util/units.hpp"

namespace commroof::decode {

/// That many requests at once, each of which brings a prompt and leaves when its output is done.
struct Load {
  int batch = 1;
  int input_tokens = 1024;
  int output_tokens = 1024;
};

struct Deployment {
  const System* system = nullptr;
  int tp = 1;
  Precision weights = Precision::bf16;
  Precision cache = Precision::bf16;
};

/// Activations have 16 bits, whatever the weights have.
inline Bytes message_bytes(const Model& model, int tokens) {
  return 2 * static_cast<Bytes>(model.hidden) * static_cast<Bytes>(tokens);
}

inline int collectives_per_token(const Model& model, int tp) {
  return tp > 1 ? model.layers * model.all_reduces_per_layer : 0;
}

/// Times are at the datasheet's rates.
struct Work {
  double resident_bytes = 0;
  double weight_bytes = 0;           ///< Read in every step.
  double four_bit_weight_bytes = 0;  ///< The like, in 4 bits.
  double bytes_per_expert = 0;       ///< Over all layers.
  int experts = 0;
  int experts_per_token = 0;
  int kernels = 0;  ///< In one step.

  // For each token, in decode and prefill alike.
  double dense_us = 0;
  double expert_us = 0;
  double activation_bytes = 0;  ///< One pass over what every GPU holds whole.

  // For each request.
  double held_cache_bytes = 0;  ///< At its full length.
  double read_cache_bytes = 0;  ///< In a step, at its mean length.
  double step_us = 0;           ///< Attention and the output layer.
  double prompt_attention_us = 0;
};

/// The model must have an architecture.
Work work_of(const Model& model, const Deployment& deployment, const Load& load);

}  // namespace commroof::decode
