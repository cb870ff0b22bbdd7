#include "decode/work_per_token.hpp"

#include <algorithm>

#include "decode/engine_support.hpp"

namespace commroof::decode {
namespace {

constexpr bool has_four_bits(Precision precision) {
  return precision == Precision::fp4 || precision == Precision::int4;
}

/// The time to read four-bit weights was fitted with a byte of scale for each 16 of them, whatever the
/// format.
constexpr double bytes_of(Precision precision) {
  if (has_four_bits(precision)) return 0.5 + (1.0 / 16);
  return precision == Precision::fp8 || precision == Precision::int8 ? 1 : 2;
}

class WorkCounter {
 public:
  WorkCounter(const Model& model, const Deployment& deployment, const DecodeWorkload& workload)
      : model_(model),
        shape_(model.architecture.value()),
        deployment_(deployment),
        hidden_(model.hidden_size),
        tp_(deployment.split.tp),
        prompt_(workload.input_tokens),
        mean_length_(prompt_ + (workload.output_tokens / 2.0)),
        full_length_(prompt_ + workload.output_tokens) {}

  GpuWork count() {
    const int layers = model_.num_hidden_layers;
    work_.layers.all = layers;
    if (has_block_scales(model_, deployment_)) work_.layers.block_scaled = layers;
    work_.activation_bytes = static_cast<double>(message_bytes(model_, 1)) * layers;
    for (const AttentionLayers& group : shape_.attention)
      std::visit([&](const auto& kind) { add_attention(kind, group.count); }, group.kind);
    const MoeLayers moe = shape_.moe.value_or(MoeLayers{});
    const bool quantizes_experts_alone = shape_.moe && deployment_.weights == Precision::int4;
    add_weights(mlp_weights(layers - moe.count, shape_.intermediate_size) +
                    mlp_weights(moe.count, moe.shared_expert_intermediate_size),
                quantizes_experts_alone ? Precision::bf16 : deployment_.weights);
    if (shape_.moe) add_experts(moe);
    const int stages = deployment_.split.pp;
    work_.stage_share = static_cast<double>(divide_rounding_up(layers, stages)) / layers;
    work_.resident_bytes *= work_.stage_share;
    work_.held_cache_bytes *= work_.stage_share;
    const double output_layer = hidden_ * shape_.vocab_size / tp_;
    work_.weight_bytes += 2 * output_layer;
    // A pipeline has the embedding in its first stage, and the output layer in its last.
    work_.resident_bytes += (shape_.tie_word_embeddings || stages > 1 ? 2 : 4) * output_layer;
    work_.step_us += multiply_us(output_layer, Precision::bf16);
    return work_;
  }

 private:
  [[nodiscard]] double multiply_us(double products, Precision precision) const {
    const hardware::GpuSpec& gpu = *deployment_.gpu;
    double tflops = gpu.bf16_tflops;
    if (precision == Precision::fp8) tflops = std::max(tflops, gpu.fp8_tflops);
    if (precision == Precision::fp4) tflops = std::max(tflops, gpu.fp4_tflops);
    return 2 * products / tflops / 1e6;
  }

  /// Without a config to go by, integers are as in AWQ's usual groups of 128, or as in Kimi K2's experts.
  [[nodiscard]] double resident_bytes_of(Precision precision) const {
    if (precision == Precision::int4)
      return 0.5 + model_.int4_scale_bytes.value_or(shape_.moe ? 2.0 / 32 : 2.5 / 128);
    return precision == Precision::fp4 && model_.is_mxfp4 ? 0.5 + (1.0 / 32) : bytes_of(precision);
  }

  [[nodiscard]] double mlp_weights(int layers, int width) const { return 3 * hidden_ * width * layers / tp_; }

  void add_weights(double count, Precision precision) {
    (has_four_bits(precision) ? work_.four_bit_weight_bytes : work_.weight_bytes) +=
        count * bytes_of(precision);
    work_.resident_bytes += count * resident_bytes_of(precision);
    work_.dense_us += multiply_us(count, precision);
  }

  /// Four-bit checkpoints of models with experts leave attention in 16 bits.
  void add_attention_weights(double count) {
    add_weights(count,
                shape_.moe && has_four_bits(deployment_.weights) ? Precision::bf16 : deployment_.weights);
  }

  /// The cache has `values` for each position. A token reads up to `max_read` positions of the `max_held`.
  void add_cache(double values, double max_read, double max_held) {
    work_.read_cache_bytes += values * bytes_of(deployment_.cache) * std::min(mean_length_, max_read);
    work_.held_cache_bytes += values * bytes_of(deployment_.cache) * std::min(full_length_, max_held);
  }

  /// `in_step` and `in_prompt` count the products for each pair of a token and a position that it reads.
  void add_scores(double in_step, double in_prompt, double max_read, Precision precision = Precision::bf16) {
    work_.step_us += multiply_us(in_step * std::min(mean_length_, max_read), precision);
    work_.prompt_attention_us +=
        multiply_us(in_prompt * prompt_ * std::min(prompt_ / 2, max_read),
                    deployment_.cache == Precision::fp8 ? Precision::fp8 : precision);
  }

  void add_attention(const GroupedAttention& kind, double layers) {
    const double queries = layers * kind.head_dim * kind.num_attention_heads / tp_;
    // With more GPUs than KV heads, each GPU keeps a copy of one.
    const double keys = layers * kind.head_dim * std::max(kind.num_key_value_heads / tp_, 1.0);
    const double window = kind.sliding_window ? *kind.sliding_window : full_length_;
    add_attention_weights(hidden_ * (((kind.attn_output_gate ? 3 : 2) * queries) + (2 * keys)));
    add_cache(2 * keys, window, window);
    add_scores(2 * queries, 2 * queries, window);
  }

  void add_attention(const LatentAttention& kind, int layers) {
    const double heads = static_cast<double>(layers) * kind.num_attention_heads / tp_;
    const double cached = kind.kv_lora_rank + kind.qk_rope_head_dim;
    const double qk_head_dim = kind.qk_nope_head_dim + kind.qk_rope_head_dim;
    const double kv_head_dim = kind.qk_nope_head_dim + kind.v_head_dim;
    const double query_input = kind.q_lora_rank > 0 ? kind.q_lora_rank : hidden_;
    const double per_head =
        (query_input * qk_head_dim) + (kind.kv_lora_rank * kv_head_dim) + (hidden_ * kind.v_head_dim);
    const double max_read = kind.index_topk > 0 ? kind.index_topk : full_length_;
    add_attention_weights((layers * hidden_ * (kind.q_lora_rank + cached)) + (heads * per_head));
    add_cache(layers * cached, max_read, full_length_);
    add_scores(heads * (cached + kind.kv_lora_rank), heads * (qk_head_dim + kind.v_head_dim), max_read);
    work_.layers.latent += layers;
    if (kind.index_topk == 0) return;
    // Every GPU runs the whole indexer, in 8 bits, over every position.
    const double keys = static_cast<double>(layers) * kind.index_head_dim;
    add_attention_weights(keys * ((query_input * kind.index_n_heads) + hidden_));
    work_.read_cache_bytes += keys * mean_length_;
    work_.held_cache_bytes += keys * full_length_;
    add_scores(keys * kind.index_n_heads, keys * kind.index_n_heads, full_length_, Precision::fp8);
    work_.layers.indexed += layers;
  }

  void add_attention(const LinearAttention& kind, int layers) {
    const double keys = static_cast<double>(layers) * kind.num_key_heads * kind.key_head_dim / tp_;
    const double values = static_cast<double>(layers) * kind.num_value_heads * kind.value_head_dim / tp_;
    const double state_bytes = values * kind.key_head_dim * sizeof(float);
    add_attention_weights(hidden_ * ((2 * keys) + (3 * values)));
    work_.held_cache_bytes += state_bytes;
    work_.read_cache_bytes += 2 * state_bytes;  // It is written back.
    work_.layers.linear += layers;
  }

  void add_experts(const MoeLayers& moe) {
    const Split& split = deployment_.split;
    const double width = static_cast<double>(moe.moe_intermediate_size) / split.expert_tp();
    const double weights = 3 * hidden_ * width * moe.count;
    add_weights(hidden_ * moe.num_experts * moe.count, Precision::bf16);  // These are the routers.
    work_.expert = {.count = moe.num_experts,
                    .per_token = moe.num_experts_per_tok,
                    .width = width,
                    .weights = weights,
                    .bytes = weights * bytes_of(deployment_.weights),
                    .token_us = multiply_us(weights, deployment_.weights),
                    .token_bytes = static_cast<double>(message_bytes(model_, moe.count))};
    work_.resident_bytes +=
        weights * resident_bytes_of(deployment_.weights) * divide_rounding_up(moe.num_experts, split.ep);
    work_.layers.routed = moe.count;
    if (loses_shared_expert_fusion(moe, deployment_)) work_.layers.unfused_shared_expert = moe.count;
  }

  const Model& model_;
  const Architecture& shape_;
  const Deployment& deployment_;
  double hidden_;
  double tp_;
  double prompt_;
  double mean_length_;
  double full_length_;
  GpuWork work_;
};

}  // namespace

GpuWork work_of(const Model& model, const Deployment& deployment, const DecodeWorkload& workload) {
  return WorkCounter(model, deployment, workload).count();
}

}  // namespace commroof::decode
