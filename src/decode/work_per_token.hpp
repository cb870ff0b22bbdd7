#pragma once

// What one GPU must read and compute for a model, by counting alone: nothing here is fitted.

#include "hardware/gpus.hpp"
#include "util/units.hpp"

namespace commroof::decode {

/// `batch` requests run at once. Each brings a prompt, and another replaces it when its output is done.
struct DecodeWorkload {
  int batch = 1;
  int input_tokens = 1024;
  int output_tokens = 1024;
};

struct Deployment {
  const hardware::GpuSpec* gpu = nullptr;
  int tp = 1;
  Precision weights = Precision::bf16;
  Precision cache = Precision::bf16;
};

/// Activations have 16 bits, whatever the weights have.
inline Bytes message_bytes(const Model& model, int tokens) {
  return 2 * static_cast<Bytes>(model.hidden_size) * static_cast<Bytes>(tokens);
}

inline int collectives_per_token(const Model& model, int tp) {
  return tp > 1 ? model.num_hidden_layers * model.all_reduces_per_layer : 0;
}

/// Times are at the datasheet's rates.
struct GpuWork {
  double resident_bytes = 0;
  // Every step reads the dense weights, where those in four bits count apart, and the experts that it
  // touches.
  double weight_bytes = 0;
  double four_bit_weight_bytes = 0;
  double bytes_per_expert = 0;  ///< This is the sum over all layers.
  int num_experts = 0;
  int num_experts_per_tok = 0;
  int kernels_per_step = 0;

  // These count for each token, in decode and prefill alike.
  double dense_us = 0;
  double expert_us = 0;
  double activation_bytes = 0;  ///< This is one pass over the activations that every GPU holds whole.

  // These count for each request.
  double held_cache_bytes = 0;  ///< It holds this much at its full length.
  double read_cache_bytes = 0;  ///< A step reads this much at its mean length.
  double step_us = 0;           ///< Attention and the output layer take this in a step.
  double prompt_attention_us = 0;
};

/// The model must have an architecture.
GpuWork work_of(const Model& model, const Deployment& deployment, const DecodeWorkload& workload);

}  // namespace commroof::decode
