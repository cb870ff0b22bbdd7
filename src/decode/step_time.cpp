#include "decode/step_time.hpp"

#include <cmath>

#include "decode/engine_support.hpp"

namespace commroof::decode {
namespace {

/// A plain layer launches these for its norms, projections, RoPE, attention and MLP.
constexpr int kKernelsOfLayer = 11;

/// A kernel reads and computes at once, so the longer part counts, and both count where they are alike.
struct KernelTime {
  double read_us = 0;
  double compute_us = 0;

  [[nodiscard]] double total_us() const { return std::hypot(read_us, compute_us); }
};

class StepModel {
 public:
  StepModel(const ReplicaLoad& load, const FittedConstants& constants)
      : load_(load),
        work_(load.work),
        split_(load.deployment.split),
        engine_(load.deployment.engine),
        fit_(constants),
        bytes_per_us_(load.deployment.gpu->memory_gbs * 1e3),
        tokens_(micro_batch(split_, load.workload.batch)),
        step_experts_(experts(tokens_)) {}

  [[nodiscard]] TpotParts tpot() const {
    const double requests = group_batch(split_, load_.workload.batch);
    const KernelTime dense{dense_read_us(), requests * dense_token_us()};
    const double read_us = dense.read_us + step_experts_.read_us;
    const double compute_us = dense.total_us() + step_experts_.total_us() - read_us +
                              (requests * (work_.step_us + activation_us())) + (tokens_ * routing_us());
    TpotParts parts{.weights_ms = read_us / 1e3,
                    .kv_ms = requests * work_.read_cache_bytes / fit_.cache_efficiency / bytes_per_us_ / 1e3,
                    .arithmetic_ms = compute_us / 1e3,
                    .comm_fixed_ms = load_.comm.fixed_us / 1e3,
                    .comm_bytes_ms = load_.comm.bytes_us / 1e3,
                    .overhead_ms = ((kernels() * kernel_us()) + (requests * request_us())) / 1e3};
    // Once every stage has a micro-batch, they all move at the pace of the fullest stage.
    if (load_.workload.batch >= split_.pp)
      parts.overhead_ms += parts.total_ms() * std::max((work_.stage_share * split_.pp) - 1, 0.0);
    add_prefill(parts);
    return parts;
  }

  [[nodiscard]] PrefillTime prefill() const {
    const double own_ms = prompts_us(1, 1).total / 1e3;
    if (load_.workload.batch == 1) return {own_ms, 0};
    const TpotParts parts = tpot();
    const double step_ms = parts.total_ms() - parts.prefill_ms;
    // Prompts queue as in an M/D/1 system, but never behind more than half of the others on average.
    const double ahead = std::min(parts.prefill_ms / step_ms, load_.workload.batch - 1.0) / 2;
    const double mixed_steps = mixes_prefill_with_decode(engine_) ? passes_for(1) : 0;
    return {own_ms, (ahead * own_ms) + ((0.5 + mixed_steps) * step_ms)};
  }

 private:
  struct PromptsTime {
    double total;
    double comm;
  };

  [[nodiscard]] double kernel_us() const {
    return std::array{fit_.vllm_kernel_us, fit_.sglang_kernel_us, fit_.trtllm_kernel_us,
                      fit_.gpt_fast_kernel_us}
        .at(static_cast<std::size_t>(engine_));
  }

  [[nodiscard]] double request_us() const {
    if (engine_ == Engine::sglang) return fit_.sglang_request_us;
    return engine_ == Engine::trtllm ? fit_.trtllm_request_us : fit_.vllm_request_us;
  }

  [[nodiscard]] double kernels() const {
    const LayerCounts& layers = work_.layers;
    return (kKernelsOfLayer * layers.all) + (fit_.routing_kernels * layers.routed) +
           (fit_.latent_kernels * layers.latent) + (fit_.indexer_kernels * layers.indexed) +
           (fit_.linear_kernels * layers.linear) + (fit_.block_scale_kernels * layers.block_scaled) +
           (fit_.unfused_shared_expert_kernels * layers.unfused_shared_expert);
  }

  [[nodiscard]] double dense_read_us() const {
    return ((work_.weight_bytes / fit_.weight_efficiency) +
            (work_.four_bit_weight_bytes / fit_.four_bit_efficiency)) /
           bytes_per_us_;
  }
  [[nodiscard]] double dense_token_us() const { return work_.dense_us / fit_.matmul_efficiency; }
  [[nodiscard]] double activation_us() const {
    return work_.activation_bytes * fit_.activation_passes / bytes_per_us_;
  }

  /// The time to copy a token to its experts and to sum their outputs. Where all GPUs hold all tokens, vLLM
  /// and SGLang do that for other GPUs' experts too.
  [[nodiscard]] double routing_us() const {
    const bool skips_others = engine_ == Engine::trtllm || split_.has_dp_attention();
    return work_.expert.per_token * work_.expert.token_bytes * fit_.expert_passes / bytes_per_us_ /
           (skips_others ? split_.ep : 1);
  }

  /// The chance that at least one of the tokens goes to a given expert.
  [[nodiscard]] double share_touched(double tokens) const {
    const ExpertWork& expert = work_.expert;
    if (expert.per_token == expert.count) return 1;
    const double shape = fit_.routing_evenness;
    const double scale = std::pow(1 - (static_cast<double>(expert.per_token) / expert.count), -1 / shape) - 1;
    return 1 - std::pow(1 + (tokens * scale), -shape);
  }

  /// What an expert takes for a single token: its weights are read, and converted or multiplied by a tile.
  [[nodiscard]] double touch_us() const {
    const ExpertWork& expert = work_.expert;
    const double compute_us =
        load_.deployment.has_weight_only_kernels()
            ? expert.weights * fit_.dequantize_operations / load_.deployment.gpu->vector_tflops / 1e6
            : expert.token_us * fit_.expert_tile_tokens;
    const KernelTime time{expert.bytes / fit_.weight_efficiency / bytes_per_us_, compute_us};
    return time.total_us() * (1 + (fit_.shard_overhead_width / expert.width));
  }

  /// The routed experts of the busiest GPU.
  [[nodiscard]] KernelTime experts(double tokens) const {
    const ExpertWork& expert = work_.expert;
    if (expert.count == 0) return {};
    const double held = divide_rounding_up(expert.count, split_.ep);
    // The largest of n normal values lies about sqrt(2 ln n) standard deviations above their mean.
    const double deviations = fit_.expert_imbalance * std::sqrt(2 * std::log(split_.ep));
    const double share = share_touched(tokens);
    const double touched =
        std::min((held * share) + (deviations * std::sqrt(held * share * (1 - share))), held);
    const double copies = tokens * expert.per_token * held / expert.count;
    const double most_copies =
        copies + (deviations * std::sqrt(copies + (copies * copies / held / fit_.routing_evenness)));
    const double efficiency =
        load_.deployment.has_weight_only_kernels() ? fit_.matmul_efficiency : fit_.expert_matmul_efficiency;
    return {touched * touch_us(), most_copies * expert.token_us / efficiency};
  }

  /// The scheduler cuts one group's prompts into chunks, and each takes a pass through the model.
  [[nodiscard]] double passes_for(double prompts) const {
    return std::max(prompts * load_.workload.input_tokens / prefill_chunk_tokens(load_.deployment), 1.0);
  }

  /// How long these prompts hold up decoding, if the busiest attention group has `in_group` of them.
  [[nodiscard]] PromptsTime prompts_us(double prompts, double in_group) const {
    const double length = load_.workload.input_tokens;
    const double passes = passes_for(in_group);
    const double tokens = prompts * length / passes;
    // A mixed step reads the weights anyway. A step of its own reads them again.
    const double weights_us = mixes_prefill_with_decode(engine_)
                                  ? experts(tokens + tokens_).total_us() - step_experts_.total_us()
                                  : experts(tokens).total_us() + dense_read_us();
    const double attention_us = work_.prompt_attention_us / fit_.matmul_efficiency;
    const double comm_us =
        (in_group * load_.comm.prompt_in_group_us) + (prompts * load_.comm.prompt_across_groups_us);
    const double total_us = (passes * (weights_us + (kernels() * fit_.prefill_kernel_us))) +
                            (in_group * ((length * (dense_token_us() + activation_us())) + attention_us)) +
                            (prompts * length * routing_us()) + comm_us;
    // Chunks follow each other through the stages of a pipeline.
    const double overlap = (passes + split_.pp - 1) / (passes * split_.pp);
    return {total_us * overlap, comm_us * overlap};
  }

  void add_prefill(TpotParts& parts) const {
    // While one request makes its output, each of the others is replaced once.
    const double prompts_per_step = (load_.workload.batch - 1.0) / load_.workload.output_tokens;
    if (prompts_per_step == 0) return;
    const double gathering = fit_.prefill_gathering_steps;
    const double bursts_per_step = -std::expm1(-gathering * prompts_per_step) / gathering;
    const double prompts = prompts_per_step / bursts_per_step;
    // Attention groups step together, so those without a prompt wait for the one that has it.
    const double groups = split_.attention_groups();
    const double wait_share = engine_ == Engine::trtllm ? fit_.trtllm_prefill_wait_share : 1;
    const PromptsTime burst = prompts_us(prompts, (prompts / groups) + (wait_share * (1 - (1 / groups))));
    parts.prefill_ms = bursts_per_step * burst.total / 1e3;
    parts.prefill_comm_ms = bursts_per_step * burst.comm / 1e3;
  }

  const ReplicaLoad& load_;
  const GpuWork& work_;
  const Split& split_;
  Engine engine_;
  const FittedConstants& fit_;
  double bytes_per_us_;
  double tokens_;
  KernelTime step_experts_;
};

}  // namespace

int micro_batch(const Split& split, int requests) { return divide_rounding_up(requests, split.pp); }

int group_batch(const Split& split, int requests) {
  return divide_rounding_up(micro_batch(split, requests), split.attention_groups());
}

TpotParts tpot_of(const ReplicaLoad& load, const FittedConstants& constants) {
  return StepModel(load, constants).tpot();
}

double tpot_alone_ms(const ReplicaLoad& load, const FittedConstants& constants) {
  ReplicaLoad alone = load;
  alone.workload.batch = 1;
  alone.comm.bytes_us /= load.workload.batch;
  return tpot_of(alone, constants).total_ms();
}

PrefillTime prefill_of(const ReplicaLoad& load, const FittedConstants& constants) {
  return StepModel(load, constants).prefill();
}

}  // namespace commroof::decode
