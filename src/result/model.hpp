#pragma once

// As much of a language model's shape as its speed depends on.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace commroof {

/// Of the weights. `int4` and `int8` compute in 16 bits.
enum class Precision : std::uint8_t { bf16, fp16, fp8, int8, fp4, int4 };
constexpr std::array<std::string_view, 6> names_of(Precision /*tag*/) {
  return {"bf16", "fp16", "fp8", "int8", "fp4", "int4"};
}

/// Multi-head and grouped-query attention.
struct GroupedAttention {
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  std::optional<int> window{};
  bool has_gate = false;

  bool operator==(const GroupedAttention&) const = default;
};

/// Picks the positions that sparse attention reads.
struct Indexer {
  int heads = 0;
  int head_size = 0;
  int picks = 0;

  bool operator==(const Indexer&) const = default;
};

/// MLA: all heads share one compressed cache, which every GPU keeps whole.
struct LatentAttention {
  int heads = 0;
  int query_rank = 0;  ///< 0 if queries are not compressed.
  int kv_rank = 0;
  int plain_size = 0;
  int rotary_size = 0;
  int value_size = 0;
  std::optional<Indexer> indexer{};

  bool operator==(const LatentAttention&) const = default;
};

/// Gated DeltaNet: a state of fixed size in place of a cache.
struct LinearAttention {
  int key_heads = 0;
  int key_size = 0;
  int heads = 0;
  int value_size = 0;

  bool operator==(const LinearAttention&) const = default;
};

struct AttentionLayers {
  int count = 0;
  std::variant<GroupedAttention, LatentAttention, LinearAttention> kind{};
};

struct Experts {
  int layers = 0;
  int count = 0;
  int per_token = 0;
  int width = 0;
  int shared_width = 0;  ///< Of the experts that every token passes, together.
};

struct Architecture {
  std::vector<AttentionLayers> attention{};
  int mlp_width = 0;  ///< In the layers without experts.
  std::optional<Experts> experts{};
  int vocabulary = 0;
  bool ties_embeddings = false;
};

/// Quantized weights that share one scale. Tensor parallelism cannot cut through such a block.
struct ScaleBlock {
  Precision precision = Precision::fp8;  ///< Of the checkpoints that have such blocks.
  int outputs = 1;
  int inputs = 1;
};
/// That of DeepSeek's, Qwen's and some other makers' own FP8 checkpoints.
inline constexpr ScaleBlock kUsualFp8Block{Precision::fp8, 128, 128};

/// Whether a checkpoint asks for an FP8 KV cache, and in which tool's format: not every engine reads both.
enum class Fp8Cache : std::uint8_t { no, by_modelopt, by_compressed_tensors };

struct Model {
  std::string name{};
  int layers = 0;
  int hidden = 0;
  std::optional<Architecture> architecture{};
  std::string why_unknown{};                             ///< A sentence, if there is no architecture.
  std::optional<Precision> precision = Precision::bf16;  ///< Unknown for a strange quantization.
  int all_reduces_per_layer = 2;
  std::optional<ScaleBlock> scale_block{};
  Fp8Cache fp8_cache = Fp8Cache::no;
  bool is_mxfp4 = false;  ///< Its FP4 weights are in the OCP's format, not NVIDIA's.
};

}  // namespace commroof
