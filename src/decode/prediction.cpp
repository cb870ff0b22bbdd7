#include "decode/prediction.hpp"

#include <algorithm>
#include <cmath>

#include "decode/fitted/calibration.hpp"

namespace commroof::decode {
namespace {

double kernel_us(const Constants& constants, Engine engine) {
  const std::array by_engine{constants.vllm_kernel_us, constants.sglang_kernel_us, constants.trtllm_kernel_us,
                             constants.gpt_fast_kernel_us};
  return by_engine.at(static_cast<std::size_t>(engine));
}

double experts_touched(const Work& work, int batch, const Constants& constants) {
  if (work.experts == 0) return 0;
  const double missed_by_one = 1 - (static_cast<double>(work.experts_per_token) / work.experts);
  return work.experts * (1 - std::pow(missed_by_one, std::pow(batch, constants.routing_exponent)));
}

}  // namespace

const Calibration& calibration() { return kCalibration; }

Memory memory_of(const Work& work, const System& system, const Load& load) {
  constexpr double kEnginesShare = 0.9;
  constexpr double kMaxCounted = 1e9;
  const double usable = kEnginesShare * system.memory_gib * static_cast<double>(kGiB);
  const double requests = (usable - work.resident_bytes) / work.held_cache_bytes;
  return {work.resident_bytes, work.held_cache_bytes * load.batch, usable,
          static_cast<int>(std::clamp(requests, 0.0, kMaxCounted))};
}

int running_batch(const Memory& memory, const Load& load) {
  return memory.most_requests > 0 ? std::min(load.batch, memory.most_requests) : load.batch;
}

std::optional<Communication> communication_of(const Model& model, int tp, const Load& load,
                                              const Curves& curves, const Curves& published) {
  if (tp == 1) return Communication{};
  const auto step = read_curves(curves, tp, message_bytes(model, load.batch));
  if (!step) return std::nullopt;
  const Bytes prompt_bytes = message_bytes(model, load.input_tokens);
  auto prompt = step->basis == Basis::given ? std::nullopt : read_curves(curves, tp, prompt_bytes);
  if (!prompt) prompt = read_curves(published, tp, prompt_bytes);
  // A lone request meets no other's prompt.
  if (!prompt && load.batch > 1) return std::nullopt;
  const double count = collectives_per_token(model, tp);
  return Communication{count * step->fixed_us, count * (step->time_us - step->fixed_us),
                       prompt ? count * prompt->time_us : 0};
}

Parts predict(const Work& work, const System& system, Engine engine, const Load& load,
              const Communication& communication, const Constants& constants) {
  const double bytes_per_us = system.memory_gbs * 1e3;
  const double batch = load.batch;
  const double expert_bytes = work.bytes_per_expert * experts_touched(work, load.batch, constants);
  const double weights_us = ((work.weight_bytes + expert_bytes) / constants.weight_efficiency +
                             work.four_bit_weight_bytes / constants.four_bit_efficiency) /
                            bytes_per_us;
  const double prompt_token_us = (work.dense_us / constants.prefill_efficiency) +
                                 (work.expert_us / constants.prefill_expert_efficiency) +
                                 (work.activation_bytes * constants.prefill_passes / bytes_per_us);
  const double prompt_us = (load.input_tokens * prompt_token_us) +
                           (work.prompt_attention_us / constants.prefill_efficiency) +
                           (work.kernels * constants.prefill_kernel_us) + communication.prompt_us;
  // While one request makes its output, each of the others is replaced once.
  const double prompts_per_token = (batch - 1) / load.output_tokens;
  return {.weights_ms = weights_us / 1e3,
          .kv_ms = batch * work.read_cache_bytes / constants.cache_efficiency / bytes_per_us / 1e3,
          .arithmetic_ms = batch * (work.dense_us + work.expert_us + work.step_us) / 1e3,
          .comm_fixed_ms = communication.fixed_us / 1e3,
          .comm_bytes_ms = communication.bytes_us / 1e3,
          .overhead_ms = (work.kernels * kernel_us(constants, engine) + batch * constants.request_us) / 1e3,
          .prefill_ms = prompts_per_token * prompt_us / 1e3,
          .prefill_comm_ms = prompts_per_token * communication.prompt_us / 1e3};
}

}  // namespace commroof::decode
