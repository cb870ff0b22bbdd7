#include "decode/prediction.hpp"

#include <algorithm>
#include <cmath>

#include "decode/fitted/calibration.hpp"

namespace commroof::decode {
namespace {

double kernel_us(const FittedConstants& constants, Engine engine) {
  const std::array by_engine{constants.vllm_kernel_us, constants.sglang_kernel_us, constants.trtllm_kernel_us,
                             constants.gpt_fast_kernel_us};
  return by_engine.at(static_cast<std::size_t>(engine));
}

double experts_touched(const GpuWork& work, int batch, const FittedConstants& constants) {
  if (work.num_experts == 0) return 0;
  const double missed_by_one = 1 - (static_cast<double>(work.num_experts_per_tok) / work.num_experts);
  return work.num_experts * (1 - std::pow(missed_by_one, std::pow(batch, constants.routing_exponent)));
}

}  // namespace

const Calibration& calibration() { return kCalibration; }

MemoryUse memory_of(const GpuWork& work, const hardware::GpuSpec& gpu, const DecodeWorkload& workload) {
  constexpr double kGpuMemoryUtilization = 0.9;
  constexpr double kMaxRequests = 1e9;
  const double usable = kGpuMemoryUtilization * gpu.memory_gib * static_cast<double>(kGiB);
  const double requests = (usable - work.resident_bytes) / work.held_cache_bytes;
  return {work.resident_bytes, work.held_cache_bytes * workload.batch, usable,
          static_cast<int>(std::clamp(requests, 0.0, kMaxRequests))};
}

int running_batch(const MemoryUse& memory, const DecodeWorkload& workload) {
  return memory.max_requests > 0 ? std::min(workload.batch, memory.max_requests) : workload.batch;
}

std::optional<CommTimes> comm_times_of(const Model& model, int tp, const DecodeWorkload& workload,
                                       const LatencyCurves& curves, const LatencyCurves& published) {
  if (tp == 1) return CommTimes{};
  const auto step = time_at(curves, tp, message_bytes(model, workload.batch));
  if (!step) return std::nullopt;
  const Bytes prompt_bytes = message_bytes(model, workload.input_tokens);
  auto prompt = step->basis == TimeBasis::given ? std::nullopt : time_at(curves, tp, prompt_bytes);
  if (!prompt) prompt = time_at(published, tp, prompt_bytes);
  // At batch 1 no other request's prefill interrupts decoding, so its time is not needed.
  if (!prompt && workload.batch > 1) return std::nullopt;
  const double count = collectives_per_token(model, tp);
  return CommTimes{count * step->fixed_us, count * (step->time_us - step->fixed_us),
                   prompt ? count * prompt->time_us : 0};
}

TpotParts predict(const GpuWork& work, const hardware::GpuSpec& gpu, Engine engine,
                  const DecodeWorkload& workload, const CommTimes& comm, const FittedConstants& constants) {
  const double bytes_per_us = gpu.memory_gbs * 1e3;
  const double batch = workload.batch;
  const double expert_bytes = work.bytes_per_expert * experts_touched(work, workload.batch, constants);
  const double weights_us = ((work.weight_bytes + expert_bytes) / constants.weight_efficiency +
                             work.four_bit_weight_bytes / constants.four_bit_efficiency) /
                            bytes_per_us;
  const double prompt_token_us = (work.dense_us / constants.prefill_efficiency) +
                                 (work.expert_us / constants.prefill_expert_efficiency) +
                                 (work.activation_bytes * constants.prefill_passes / bytes_per_us);
  const double prompt_us = (workload.input_tokens * prompt_token_us) +
                           (work.prompt_attention_us / constants.prefill_efficiency) +
                           (work.kernels_per_step * constants.prefill_kernel_us) + comm.prefill_us;
  // While one request makes its output, each of the others is replaced once.
  const double prompts_per_token = (batch - 1) / workload.output_tokens;
  return {.weights_ms = weights_us / 1e3,
          .kv_ms = batch * work.read_cache_bytes / constants.cache_efficiency / bytes_per_us / 1e3,
          .arithmetic_ms = batch * (work.dense_us + work.expert_us + work.step_us) / 1e3,
          .comm_fixed_ms = comm.fixed_us / 1e3,
          .comm_bytes_ms = comm.bytes_us / 1e3,
          .overhead_ms =
              (work.kernels_per_step * kernel_us(constants, engine) + batch * constants.request_us) / 1e3,
          .prefill_ms = prompts_per_token * prompt_us / 1e3,
          .prefill_comm_ms = prompts_per_token * comm.prefill_us / 1e3};
}

}  // namespace commroof::decode
