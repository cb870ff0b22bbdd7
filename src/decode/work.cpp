#include "decode/work.hpp"

#include <algorithm>

namespace commroof::decode {
namespace {

// The kernels that a layer's operations come to: norms, projections, rotation, attention and the MLP; a
// router with its sorting and combining; compression and absorption; an indexer's own projections, scores and
// top-k.
constexpr int kKernelsOfLayer = 11;
constexpr int kKernelsOfRouting = 3;
constexpr int kKernelsOfLatent = 5;
constexpr int kKernelsOfIndexer = 12;
constexpr int kKernelsOfLinear = 1;

constexpr bool has_four_bits(Precision precision) {
  return precision == Precision::fp4 || precision == Precision::int4;
}

/// Four-bit formats keep a byte of scale for each 16 weights.
constexpr double bytes_of(Precision precision) {
  if (has_four_bits(precision)) return 0.5 + (1.0 / 16);
  return precision == Precision::fp8 || precision == Precision::int8 ? 1 : 2;
}

class WorkCounter {
 public:
  WorkCounter(const Model& model, const Deployment& deployment, const Load& load)
      : model_(model),
        shape_(model.architecture.value()),
        deployment_(deployment),
        hidden_(model.hidden),
        tp_(deployment.tp),
        prompt_(load.input_tokens),
        mean_length_(prompt_ + (load.output_tokens / 2.0)),
        full_length_(prompt_ + load.output_tokens) {}

  Work count() {
    work_.kernels = kKernelsOfLayer * model_.layers;
    work_.activation_bytes = static_cast<double>(message_bytes(model_, 1)) * model_.layers;
    for (const AttentionLayers& layers : shape_.attention)
      std::visit([&](const auto& kind) { add_attention(kind, layers.count); }, layers.kind);
    const Experts experts = shape_.experts.value_or(Experts{});
    const bool quantizes_experts_alone = shape_.experts && deployment_.weights == Precision::int4;
    add_weights(mlp_weights(model_.layers - experts.layers, shape_.mlp_width) +
                    mlp_weights(experts.layers, experts.shared_width),
                quantizes_experts_alone ? Precision::bf16 : deployment_.weights);
    if (shape_.experts) add_experts(experts);
    const double output_layer = hidden_ * shape_.vocabulary / tp_;
    work_.weight_bytes += 2 * output_layer;
    work_.resident_bytes += (shape_.ties_embeddings ? 2 : 4) * output_layer;
    work_.step_us += multiply_us(output_layer, Precision::bf16);
    return work_;
  }

 private:
  [[nodiscard]] double multiply_us(double products, Precision precision) const {
    const System& system = *deployment_.system;
    double tflops = system.tflops_16;
    if (precision == Precision::fp8) tflops = std::max(tflops, system.tflops_8);
    if (precision == Precision::fp4) tflops = std::max(tflops, system.tflops_4);
    return 2 * products / tflops / 1e6;
  }

  [[nodiscard]] double mlp_weights(int layers, int width) const { return 3 * hidden_ * width * layers / tp_; }

  void add_weights(double count, Precision precision) {
    (has_four_bits(precision) ? work_.four_bit_weight_bytes : work_.weight_bytes) +=
        count * bytes_of(precision);
    work_.resident_bytes += count * bytes_of(precision);
    work_.dense_us += multiply_us(count, precision);
  }

  /// Four-bit checkpoints of models with experts leave attention as it was.
  void add_attention_weights(double count) {
    add_weights(count,
                shape_.experts && has_four_bits(deployment_.weights) ? Precision::bf16 : deployment_.weights);
  }

  /// A cache of that many values a position, of which a token reads at most `reach` positions.
  void add_cache(double values, double reach, double kept) {
    work_.read_cache_bytes += values * bytes_of(deployment_.cache) * std::min(mean_length_, reach);
    work_.held_cache_bytes += values * bytes_of(deployment_.cache) * std::min(full_length_, kept);
  }

  /// Products for each pair of a token and a position that it reads.
  void add_scores(double in_step, double in_prompt, double reach, Precision precision = Precision::bf16) {
    work_.step_us += multiply_us(in_step * std::min(mean_length_, reach), precision);
    work_.prompt_attention_us += multiply_us(in_prompt * prompt_ * std::min(prompt_ / 2, reach), precision);
  }

  void add_attention(const GroupedAttention& kind, int layers) {
    const double queries = static_cast<double>(layers) * kind.head_size * kind.heads / tp_;
    // With more GPUs than key heads, each GPU keeps a copy of one.
    const double keys = static_cast<double>(layers) * kind.head_size * std::max(kind.kv_heads / tp_, 1.0);
    const double reach = kind.window ? *kind.window : full_length_;
    add_attention_weights(hidden_ * (((kind.has_gate ? 3 : 2) * queries) + (2 * keys)));
    add_cache(2 * keys, reach, reach);
    add_scores(2 * queries, 2 * queries, reach);
  }

  void add_attention(const LatentAttention& kind, int layers) {
    const double heads = static_cast<double>(layers) * kind.heads / tp_;
    const double cached = kind.kv_rank + kind.rotary_size;
    const double query_input = kind.query_rank > 0 ? kind.query_rank : hidden_;
    const double per_head = (query_input * (kind.plain_size + kind.rotary_size)) +
                            (static_cast<double>(kind.kv_rank) * (kind.plain_size + kind.value_size)) +
                            (hidden_ * kind.value_size);
    const double reach = kind.indexer ? kind.indexer->picks : full_length_;
    add_attention_weights((layers * hidden_ * (kind.query_rank + cached)) + (heads * per_head));
    add_cache(layers * cached, reach, full_length_);
    add_scores(heads * (cached + kind.kv_rank),
               heads * (kind.plain_size + kind.rotary_size + kind.value_size), reach);
    work_.kernels += kKernelsOfLatent * layers;
    if (!kind.indexer) return;
    // Every GPU runs the whole indexer, in 8 bits, over every position.
    const double keys = static_cast<double>(layers) * kind.indexer->head_size;
    add_attention_weights(keys * ((query_input * kind.indexer->heads) + hidden_));
    work_.read_cache_bytes += keys * mean_length_;
    work_.held_cache_bytes += keys * full_length_;
    add_scores(keys * kind.indexer->heads, keys * kind.indexer->heads, full_length_, Precision::fp8);
    work_.kernels += kKernelsOfIndexer * layers;
  }

  void add_attention(const LinearAttention& kind, int layers) {
    const double keys = static_cast<double>(layers) * kind.key_heads * kind.key_size / tp_;
    const double values = static_cast<double>(layers) * kind.heads * kind.value_size / tp_;
    const double state_bytes = values * kind.key_size * sizeof(float);
    add_attention_weights(hidden_ * ((2 * keys) + (3 * values)));
    work_.held_cache_bytes += state_bytes;
    work_.read_cache_bytes += 2 * state_bytes;  // It is written back.
    work_.kernels += kKernelsOfLinear * layers;
  }

  void add_experts(const Experts& experts) {
    const double each = mlp_weights(experts.layers, experts.width);
    add_weights(hidden_ * experts.count * experts.layers, Precision::bf16);
    work_.experts = experts.count;
    work_.experts_per_token = experts.per_token;
    work_.bytes_per_expert = each * bytes_of(deployment_.weights);
    work_.resident_bytes += work_.bytes_per_expert * experts.count;
    work_.expert_us = multiply_us(each * experts.per_token, deployment_.weights);
    // A token's copy for an expert is passed over a quarter as often as the token itself.
    work_.activation_bytes +=
        static_cast<double>(message_bytes(model_, experts.per_token)) * experts.layers / 4;
    work_.kernels += kKernelsOfRouting * experts.layers;
  }

  const Model& model_;
  const Architecture& shape_;
  const Deployment& deployment_;
  double hidden_;
  double tp_;
  double prompt_;
  double mean_length_;
  double full_length_;
  Work work_;
};

}  // namespace

Work work_of(const Model& model, const Deployment& deployment, const Load& load) {
  return WorkCounter(model, deployment, load).count();
}

}  // namespace commroof::decode
