#include "decode/loading.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace commroof::decode {
namespace {

/// Checks the shapes that vLLM and SGLang check when they make a layer's weights.
class SplitCheck {
 public:
  SplitCheck(const Model& model, Precision weights, int tp) : shape_(model.architecture.value()), tp_(tp) {
    if (model.scale_block && model.scale_block->precision == weights) block_ = *model.scale_block;
  }

  /// The first that expert parallelism would not avoid, if there is one.
  std::optional<Refusal> refusal() {
    if (tp_ == 1) return std::nullopt;
    for (const AttentionLayers& layers : shape_.attention)
      std::visit([&](const auto& kind) { check_heads(kind); }, layers.kind);
    for (const AttentionLayers& layers : shape_.attention)
      std::visit([&](const auto& kind) { check_projections(kind); }, layers.kind);
    check_mlp("the MLP's width", shape_.mlp_width);
    if (!shape_.experts) return refusal_;
    check_mlp("the shared experts' width", shape_.experts->shared_width);
    if (refusal_) return refusal_;
    check_mlp("an expert's width", shape_.experts->width);
    if (refusal_ && refusal_->cause == Refusal::Cause::scale_blocks && can_spread(*shape_.experts, tp_))
      refusal_->cause = Refusal::Cause::expert_blocks;
    return refusal_;
  }

 private:
  void refuse(Refusal::Cause cause, std::string reason) {
    if (!refusal_) refusal_ = {cause, std::move(reason)};
  }

  void check_count(const char* what, int count) {
    if (count % tp_ != 0)
      refuse(Refusal::Cause::shape, fmt::format("{} {} do not divide by {}", count, what, tp_));
  }

  void check_heads(const GroupedAttention& kind) {
    check_count("attention heads", kind.heads);
    // With more GPUs than key heads, each GPU keeps a copy of one.
    if (tp_ % kind.kv_heads != 0) check_count("key heads", kind.kv_heads);
  }
  void check_heads(const LatentAttention& kind) { check_count("attention heads", kind.heads); }
  void check_heads(const LinearAttention& kind) {
    check_count("attention heads", kind.heads);
    check_count("key heads", kind.key_heads);
  }

  void check_block(const char* what, std::int64_t each, int block) {
    if (each % block == 0) return;
    refuse(Refusal::Cause::scale_blocks,
           fmt::format("{} is {} on each GPU, which is not a multiple of the {} block size of {}", what, each,
                       uppercase(name_of(block_.precision)), block));
  }

  [[nodiscard]] std::int64_t share_of(int heads, int head_size) const {
    return std::int64_t{std::max(heads / tp_, 1)} * head_size;
  }

  void check_projections(const GroupedAttention& kind) {
    check_block("the queries' width", share_of(kind.heads, kind.head_size), block_.outputs);
    check_block("the keys' width", share_of(kind.kv_heads, kind.head_size), block_.outputs);
    check_block("the attention's width", share_of(kind.heads, kind.head_size), block_.inputs);
  }
  void check_projections(const LatentAttention& kind) {
    check_block("the queries' width", share_of(kind.heads, kind.plain_size + kind.rotary_size),
                block_.outputs);
    check_block("the keys' and values' width", share_of(kind.heads, kind.plain_size + kind.value_size),
                block_.outputs);
    check_block("the attention's width", share_of(kind.heads, kind.value_size), block_.inputs);
  }
  void check_projections(const LinearAttention& kind) {
    check_block("the keys' width", share_of(kind.key_heads, kind.key_size), block_.outputs);
    check_block("the attention's width", share_of(kind.heads, kind.value_size), block_.inputs);
  }

  /// The gate and up projections are split by their outputs, and the down projection by its inputs.
  void check_mlp(const char* what, int width) {
    if (width % tp_ != 0)
      refuse(Refusal::Cause::shape, fmt::format("{} of {} does not divide by {}", what, width, tp_));
    check_block(what, width / tp_, block_.outputs);
    check_block(what, width / tp_, block_.inputs);
  }

  const Architecture& shape_;
  int tp_;
  ScaleBlock block_;
  std::optional<Refusal> refusal_;
};

bool has_sparse_attention(const Model& model) {
  return model.architecture && std::ranges::any_of(model.architecture->attention, [](const auto& layers) {
           const auto* latent = std::get_if<LatentAttention>(&layers.kind);
           return latent != nullptr && latent->indexer;
         });
}

}  // namespace

std::optional<Refusal> why_it_does_not_load(const Model& model, const Deployment& deployment, Engine engine) {
  // For MXFP4 it has a weight-only kernel on Hopper.
  const System* const system = deployment.system;
  if (engine == Engine::trtllm && system != nullptr && system->lacks_units_for(deployment.weights) &&
      !(model.is_mxfp4 && system->link == "nvlink4")) {
    return Refusal{Refusal::Cause::precision,
                   fmt::format("TensorRT-LLM does not support {} weights on {}", name_of(deployment.weights),
                               deployment.system->name)};
  }
  return SplitCheck(model, deployment.weights, deployment.tp).refusal();
}

Precision default_cache_precision(const Model& model, Precision weights, Engine engine,
                                  const System* system) {
  // Other weights are another checkpoint, whose config we have not seen.
  const Fp8Cache asked = model.precision == weights ? model.fp8_cache : Fp8Cache::no;
  if (asked == Fp8Cache::by_modelopt && engine != Engine::gpt_fast) return Precision::fp8;
  if (asked == Fp8Cache::by_compressed_tensors && engine == Engine::vllm) return Precision::fp8;
  const bool is_blackwell = system != nullptr && !system->lacks_units_for(Precision::fp4);
  if (engine == Engine::sglang && is_blackwell && has_sparse_attention(model)) return Precision::fp8;
  return weights == Precision::fp16 ? Precision::fp16 : Precision::bf16;
}

std::string_view fp8_cache_option(Engine engine) {
  constexpr std::array<std::string_view, 4> kByEngine{"--kv-cache-dtype fp8", "--kv-cache-dtype fp8_e4m3",
                                                      "kv_cache_config.dtype set to fp8", ""};
  return kByEngine.at(static_cast<std::size_t>(engine));
}

}  // namespace commroof::decode
