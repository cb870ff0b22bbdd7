#pragma once

#include "decode/engine.hpp"
#include "decode/latency_curve.hpp"
#include "decode/work_per_token.hpp"

namespace commroof::decode {

/// The constants that calibration/ fits. An efficiency is a share of the datasheet's rate.
struct FittedConstants {
  double weight_efficiency;
  double four_bit_efficiency;  ///< This holds for dense weights only.
  double cache_efficiency;
  double routing_exponent;  ///< A batch of B touches the experts of B to this power independent tokens.
  double vllm_kernel_us;    ///< Under CUDA graphs, a kernel takes this beyond its reads and arithmetic.
  double sglang_kernel_us;
  double trtllm_kernel_us;
  double gpt_fast_kernel_us;
  double request_us;  ///< Sampling and scheduling take this for each request in each step.
  double prefill_efficiency;
  double prefill_expert_efficiency;
  double prefill_passes;     ///< Each layer passes over the activations this often.
  double prefill_kernel_us;  ///< Prefill runs without CUDA graphs.
};

/// Measured over predicted TPOT fell between `low` and `high` for this share of the held-out points.
struct ErrorBand {
  double coverage;
  double low;
  double high;
};

struct Calibration {
  FittedConstants constants;
  ErrorBand band;
  std::string_view systems;  ///< The fit had serving times of these. Spaces separate them.
};
const Calibration& calibration();

/// The memory of one GPU.
struct MemoryUse {
  double weight_bytes;
  double cache_bytes;  ///< This is for the whole batch.
  double usable_bytes;
  int max_requests;
};
MemoryUse memory_of(const GpuWork& work, const hardware::GpuSpec& gpu, const DecodeWorkload& workload);

/// The requests beyond those that fit wait their turn.
int running_batch(const MemoryUse& memory, const DecodeWorkload& workload);

struct TpotParts {
  double weights_ms = 0;
  double kv_ms = 0;
  double arithmetic_ms = 0;
  double comm_fixed_ms = 0;
  double comm_bytes_ms = 0;
  double overhead_ms = 0;
  double prefill_ms = 0;
  double prefill_comm_ms = 0;  ///< This is a part of `prefill_ms`.

  [[nodiscard]] double total_ms() const {
    return weights_ms + kv_ms + arithmetic_ms + comm_fixed_ms + comm_bytes_ms + overhead_ms + prefill_ms;
  }
};

/// The time of all the all-reduces of one decode step, in two parts, and of one prompt's prefill.
struct CommTimes {
  double fixed_us = 0;
  double bytes_us = 0;
  double prefill_us = 0;
};

/// A prefill's time comes from `published` where `curves` do not reach its message size.
std::optional<CommTimes> comm_times_of(const Model& model, int tp, const DecodeWorkload& workload,
                                       const LatencyCurves& curves, const LatencyCurves& published);

/// The workload's batch must be the one that runs.
TpotParts predict(const GpuWork& work, const hardware::GpuSpec& gpu, Engine engine,
                  const DecodeWorkload& workload, const CommTimes& comm, const FittedConstants& constants);

}  // namespace commroof::decode
