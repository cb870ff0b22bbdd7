#pragma once

// As much of a language model's shape as its speed depends on, under the names of Hugging Face's configs.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace commroof {

/// The type of the weights or of the KV cache. With `int4` and `int8` the arithmetic runs in 16 bits.
enum class Precision : std::uint8_t { bf16, fp16, fp8, int8, fp4, int4 };
constexpr std::array<std::string_view, 6> names_of(Precision /*tag*/) {
  return {"bf16", "fp16", "fp8", "int8", "fp4", "int4"};
}

/// Multi-head and grouped-query attention.
struct GroupedAttention {
  int num_attention_heads = 0;
  int num_key_value_heads = 0;
  int head_dim = 0;
  std::optional<int> sliding_window{};
  bool attn_output_gate = false;

  bool operator==(const GroupedAttention&) const = default;
};

/// In multi-head latent attention (MLA) all heads share one compressed cache, which every GPU keeps whole.
struct LatentAttention {
  int num_attention_heads = 0;
  int q_lora_rank = 0;  ///< This is 0 if queries are not compressed.
  int kv_lora_rank = 0;
  int qk_nope_head_dim = 0;
  int qk_rope_head_dim = 0;
  int v_head_dim = 0;
  // With sparse attention, an indexer chooses the positions that a token reads. Otherwise these are 0.
  int index_topk = 0;
  int index_n_heads = 0;
  int index_head_dim = 0;

  bool operator==(const LatentAttention&) const = default;
};

/// Gated DeltaNet keeps a state of fixed size in place of a cache.
struct LinearAttention {
  int num_key_heads = 0;
  int key_head_dim = 0;
  int num_value_heads = 0;
  int value_head_dim = 0;

  bool operator==(const LinearAttention&) const = default;
};

struct AttentionLayers {
  int count = 0;
  std::variant<GroupedAttention, LatentAttention, LinearAttention> kind{};
};

struct MoeLayers {
  int count = 0;
  int num_experts = 0;
  int num_experts_per_tok = 0;
  int moe_intermediate_size = 0;
  int shared_expert_intermediate_size = 0;  ///< This is the sum over the shared experts.
};

struct Architecture {
  std::vector<AttentionLayers> attention{};
  int intermediate_size = 0;  ///< The layers without experts have an MLP of this size.
  std::optional<MoeLayers> moe{};
  int vocab_size = 0;
  bool tie_word_embeddings = false;
};

/// A block of quantized weights shares one scale, so tensor parallelism cannot cut through it.
struct WeightBlock {
  Precision precision = Precision::fp8;  ///< Only checkpoints of this precision have such blocks.
  int outputs = 1;
  int inputs = 1;
};
/// DeepSeek, Qwen and some other makers use this block in their own FP8 checkpoints.
inline constexpr WeightBlock kUsualFp8Block{Precision::fp8, 128, 128};

/// Whether a checkpoint asks for an FP8 KV cache, and in which tool's format: not every engine reads both.
enum class Fp8Cache : std::uint8_t { no, by_modelopt, by_compressed_tensors };

struct Model {
  std::string name{};
  int num_hidden_layers = 0;
  int hidden_size = 0;
  std::optional<Architecture> architecture{};
  std::string why_no_architecture{};                     ///< This completes a sentence after "because".
  std::optional<Precision> precision = Precision::bf16;  ///< It is empty for an unknown quantization.
  int all_reduces_per_layer = 2;
  std::optional<WeightBlock> weight_block{};
  /// The bytes of scales and zero points for each 4-bit integer weight, if the config has their group size.
  std::optional<double> int4_scale_bytes{};
  Fp8Cache fp8_cache = Fp8Cache::no;
  bool is_mxfp4 = false;            ///< Its FP4 weights are in the OCP's format, not NVIDIA's.
  std::string hub_id{};             ///< An engine's command line takes this name. It is empty if unknown.
  std::string model_type{};         ///< It is that of the language model, without "_text".
  int max_position_embeddings = 0;  ///< It is 0 if unknown.
};

}  // namespace commroof
