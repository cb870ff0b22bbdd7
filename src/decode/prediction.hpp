#pragma once

#include "decode/curve.hpp"
#include "decode/engine.hpp"
#include "decode/work.hpp"

namespace commroof::decode {

/// What calibration/ fits. An efficiency is a share of the datasheet's rate.
struct Constants {
  double weight_efficiency;
  double four_bit_efficiency;  ///< Of dense weights.
  double cache_efficiency;
  double routing_exponent;  ///< A batch of B touches the experts of B to this power independent tokens.
  double vllm_kernel_us;    ///< What a kernel takes beyond its reads and arithmetic, under graphs.
  double sglang_kernel_us;
  double trtllm_kernel_us;
  double gpt_fast_kernel_us;
  double request_us;  ///< Sampling and scheduling, for each request in each step.
  double prefill_efficiency;
  double prefill_expert_efficiency;
  double prefill_passes;     ///< Over the activations, in each layer.
  double prefill_kernel_us;  ///< Prefill runs without graphs.
};

/// Measured over predicted times fell between these factors for that share of the points left out of the fit.
struct Band {
  double coverage;
  double low;
  double high;
};

struct Calibration {
  Constants constants;
  Band band;
};
const Calibration& calibration();

struct Memory {
  double weight_bytes;  ///< On each GPU.
  double cache_bytes;   ///< For the whole batch.
  double usable_bytes;
  int most_requests;  ///< 0 if the weights leave room for none.
};
Memory memory_of(const Work& work, const System& system, const Load& load);

/// The requests beyond those that fit wait their turn.
int running_batch(const Memory& memory, const Load& load);

/// The time of one token, as one user sees it.
struct Parts {
  double weights_ms = 0;
  double kv_ms = 0;
  double arithmetic_ms = 0;
  double comm_fixed_ms = 0;
  double comm_bytes_ms = 0;
  double overhead_ms = 0;
  double prefill_ms = 0;
  double prefill_comm_ms = 0;  ///< Within prefill_ms.

  [[nodiscard]] double total_ms() const {
    return weights_ms + kv_ms + arithmetic_ms + comm_fixed_ms + comm_bytes_ms + overhead_ms + prefill_ms;
  }
};

/// All the all-reduces of one step, and of one prompt.
struct Communication {
  double fixed_us = 0;
  double bytes_us = 0;
  double prompt_us = 0;
};

/// A step's from the first list of curves, and a prompt's from the first of the two that reaches its size.
std::optional<Communication> communication_of(const Model& model, int tp, const Load& load,
                                              const Curves& curves, const Curves& published);

/// The load's batch is the one that runs.
Parts predict(const Work& work, const System& system, Engine engine, const Load& load,
              const Communication& communication, const Constants& constants);

}  // namespace commroof::decode
