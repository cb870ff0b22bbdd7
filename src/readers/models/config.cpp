#include "readers/models/config.hpp"

#include <algorithm>

#include "readers/input/json_parser.hpp"

namespace commroof::readers {
namespace {

using ConfigKeys = std::initializer_list<const char*>;

/// Model types whose layers are attention and a gated MLP, with what their configs leave unsaid.
struct ModelFamily {
  std::string_view types;
  int full_attention_interval = 0;  ///< This applies if the config has no `layer_types`.
  bool attn_output_gate = false;
  bool has_shared_expert = false;  ///< Its size is `intermediate_size`.
  // These are the defaults for missing keys. 0 means that there is none.
  int vocab_size = 0;
  int num_attention_heads = 0;
  int num_key_value_heads = 0;
  int head_dim = 0;
  bool tie_word_embeddings = false;
};
constexpr std::array kModelFamilies{
    ModelFamily{"llama mistral ministral ministral3 mixtral phi3 phimoe granite granitemoe internlm2 "
                "internlm3 olmo2 olmo3 olmoe seed_oss smollm3 gpt_oss minimax_m2 glm glm4 glm4_moe "
                "glm4_moe_lite glm_moe_dsa deepseek deepseek_v2 deepseek_v3 deepseek_v32 kimi_k2 qwen2 "
                "qwen2_moe qwen2_vl qwen2_5_vl qwen3 qwen3_moe qwen3_vl qwen3_vl_moe"},
    ModelFamily{.types = "gemma", .head_dim = 256, .tie_word_embeddings = true},
    ModelFamily{
        .types = "gemma2", .full_attention_interval = 2, .head_dim = 256, .tie_word_embeddings = true},
    ModelFamily{.types = "gemma3",
                .full_attention_interval = 6,
                .vocab_size = 262'208,
                .num_attention_heads = 8,
                .num_key_value_heads = 4,
                .head_dim = 256,
                .tie_word_embeddings = true},
    ModelFamily{.types = "gemma4",
                .full_attention_interval = 6,
                .has_shared_expert = true,
                .tie_word_embeddings = true},
    ModelFamily{.types = "llama4", .full_attention_interval = 4, .has_shared_expert = true},
    ModelFamily{
        .types = "qwen3_next qwen3_5 qwen3_5_moe", .full_attention_interval = 4, .attn_output_gate = true}};

struct UnsupportedConfig : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Gives the value of the first key that is set and is not 0.
std::optional<int> count_at(const Json& config, ConfigKeys keys) {
  for (const char* key : keys) {
    if (member(config, key).is_null()) continue;
    const auto count = parse_count(text_at(config, key));
    if (!count || *count > kMaxLayerWidth)
      throw UnsupportedConfig(fmt::format("{} is not a whole number up to {}", key, kMaxLayerWidth));
    if (*count > 0) return count;
  }
  return std::nullopt;
}

int required_at(const Json& config, ConfigKeys keys) {
  if (const auto count = count_at(config, keys)) return *count;
  throw UnsupportedConfig(fmt::format("{} is missing or 0", *keys.begin()));
}

/// A multimodal config nests that of its language model.
const Json& language_part(const Json& config) {
  const Json* part = &config;
  for (const char* key : {"thinker_config", "llm_config", "language_config", "text_config"}) {
    if (member(*part, key).is_object()) part = &member(*part, key);
  }
  return *part;
}

class ArchitectureReader {
 public:
  ArchitectureReader(const Json& config, const ModelFamily& family, const Model& model)
      : config_(config), family_(family), model_(model) {}

  [[nodiscard]] Architecture read() const {
    for (const char* key : {"num_kv_shared_layers", "hidden_size_per_layer_input"}) {
      if (count({key})) throw UnsupportedConfig(fmt::format("it has {}, which commroof does not model", key));
    }
    Architecture architecture{.moe = moe_layers()};
    for (int layer = 0; layer < model_.num_hidden_layers; ++layer) {
      const auto kind = attention(layer_type(layer));
      auto& groups = architecture.attention;
      if (std::ranges::find(groups, kind, &AttentionLayers::kind) == groups.end())
        groups.push_back({0, kind});
      ++std::ranges::find(groups, kind, &AttentionLayers::kind)->count;
    }
    if (architecture.moe.value_or(MoeLayers{}).count < model_.num_hidden_layers)
      architecture.intermediate_size = required({"intermediate_size_mlp", "intermediate_size"});
    architecture.vocab_size = required({"vocab_size"}, family_.vocab_size);
    const Json& ties = member(config_, "tie_word_embeddings");
    architecture.tie_word_embeddings = ties.is_null() ? family_.tie_word_embeddings : ties == true;
    return architecture;
  }

 private:
  [[nodiscard]] std::optional<int> count(ConfigKeys keys) const { return count_at(config_, keys); }
  [[nodiscard]] int required(ConfigKeys keys, int fallback = 0) const {
    return fallback > 0 ? count(keys).value_or(fallback) : required_at(config_, keys);
  }

  [[nodiscard]] std::string layer_type(int layer) const {
    if (const Json& types = list_at(config_, "layer_types"); !types.empty()) {
      const auto index = static_cast<std::size_t>(layer);
      if (index >= types.size() || !types[index].is_string())
        throw UnsupportedConfig("layer_types does not name every layer");
      return types[index].get<std::string>();
    }
    if (family_.full_attention_interval > 0) {
      const int every = count({"full_attention_interval", "sliding_window_pattern"})
                            .value_or(family_.full_attention_interval);
      if ((layer + 1) % every == 0) return "full_attention";
      if (family_.attn_output_gate) return "linear_attention";
    }
    const bool slides = count({"sliding_window", "attention_chunk_size"}) &&
                        member(config_, "use_sliding_window") != false &&
                        layer >= count({"max_window_layers"}).value_or(0);
    return slides ? "sliding_attention" : "full_attention";
  }

  [[nodiscard]] decltype(AttentionLayers::kind) attention(const std::string& type) const {
    if (type == "linear_attention") {
      return LinearAttention{required({"linear_num_key_heads"}), required({"linear_key_head_dim"}),
                             required({"linear_num_value_heads"}), required({"linear_value_head_dim"})};
    }
    const bool slides = type == "sliding_attention" || type == "chunked_attention";
    if (!slides && type != "full_attention" && type != "deepseek_sparse_attention")
      throw UnsupportedConfig(fmt::format("it has layers of the type '{}'", type));
    const int heads = required({"num_attention_heads"}, family_.num_attention_heads);
    if (count({"kv_lora_rank"})) return latent_attention(heads);
    GroupedAttention grouped{
        .num_attention_heads = heads,
        .num_key_value_heads = required(
            {"num_key_value_heads"}, family_.num_key_value_heads > 0 ? family_.num_key_value_heads : heads),
        .head_dim = required(
            {"head_dim"}, family_.head_dim > 0 ? family_.head_dim : std::max(model_.hidden_size / heads, 1)),
        .attn_output_gate = family_.attn_output_gate && member(config_, "attn_output_gate") != false};
    if (slides) {
      grouped.sliding_window = required({"sliding_window", "attention_chunk_size"});
    } else {
      grouped.num_key_value_heads =
          count({"num_global_key_value_heads"}).value_or(grouped.num_key_value_heads);
      grouped.head_dim = count({"global_head_dim"}).value_or(grouped.head_dim);
    }
    return grouped;
  }

  [[nodiscard]] LatentAttention latent_attention(int heads) const {
    LatentAttention latent{heads,
                           count({"q_lora_rank"}).value_or(0),
                           required({"kv_lora_rank"}),
                           required({"qk_nope_head_dim"}),
                           required({"qk_rope_head_dim"}),
                           required({"v_head_dim"})};
    latent.index_topk = count({"index_topk"}).value_or(0);
    if (latent.index_topk == 0) return latent;
    latent.index_n_heads = required({"index_n_heads"});
    latent.index_head_dim = required({"index_head_dim"});
    return latent;
  }

  [[nodiscard]] bool has_experts(int layer) const {
    const Json& without = list_at(config_, "mlp_only_layers");
    return layer >= count({"first_k_dense_replace"}).value_or(0) &&
           layer % count({"moe_layer_freq"}).value_or(1) == 0 &&
           (layer + 1) % count({"decoder_sparse_step", "interleave_moe_layer_step"}).value_or(1) == 0 &&
           std::ranges::none_of(without, [&](const Json& listed) { return listed == layer; });
  }

  [[nodiscard]] std::optional<MoeLayers> moe_layers() const {
    const auto routed = count({"n_routed_experts", "num_local_experts", "num_experts"});
    if (!routed || member(config_, "enable_moe_block") == false) return std::nullopt;
    MoeLayers moe{
        .num_experts = *routed,
        .num_experts_per_tok = required({"num_experts_per_tok", "top_k_experts", "experts_per_token"}),
        .moe_intermediate_size = required({"moe_intermediate_size", "intermediate_size"})};
    const std::int64_t shared =
        family_.has_shared_expert
            ? required({"intermediate_size"})
            : (std::int64_t{count({"n_shared_experts"}).value_or(0)} * moe.moe_intermediate_size) +
                  count({"shared_expert_intermediate_size", "shared_intermediate_size"}).value_or(0);
    if (moe.num_experts_per_tok > moe.num_experts || shared > kMaxLayerWidth)
      throw UnsupportedConfig("it routes a token to more experts than there can be");
    moe.shared_expert_intermediate_size = static_cast<int>(shared);
    for (int layer = 0; layer < model_.num_hidden_layers; ++layer) moe.count += has_experts(layer) ? 1 : 0;
    return moe.count > 0 ? std::optional(moe) : std::nullopt;
  }

  const Json& config_;
  const ModelFamily& family_;
  const Model& model_;
};

const ModelFamily& model_family_of(const std::string& type) {
  for (const ModelFamily& family : kModelFamilies) {
    if (std::ranges::count(split_words(family.types), type) > 0) return family;
  }
  throw UnsupportedConfig(fmt::format(
      "{}. If the model is built like a known type, name that with --model-type",
      type.empty() ? "it has no model_type" : fmt::format("its model_type '{}' is unknown", type)));
}

Json weights_in(const Json& quantization) {
  const Json& groups = member(quantization, "config_groups");
  return groups.is_object() && !groups.empty() ? member(groups.front(), "weights") : quantization;
}

std::optional<Precision> precision_of(const Json& quantization) {
  const Json& weights = weights_in(quantization);
  const std::string words = lowercase(
      fmt::format("{} {} {}", text_at(quantization, "quant_method"), text_at(quantization, "quant_algo"),
                  text_at(member(member(quantization, "global_quant_config"), "weight"), "dtype")));
  const std::string bits =
      text_at(weights, "num_bits") + text_at(weights, "bits") + text_at(weights, "w_bit");
  const bool is_float = text_at(weights, "type") == "float";
  if (contains(words, "fp4") || (bits == "4" && is_float)) return Precision::fp4;
  if (bits == "4" || contains(words, "w4") || member(quantization, "load_in_4bit") == true)
    return Precision::int4;
  if (contains(words, "fp8") || (bits == "8" && is_float)) return Precision::fp8;
  if (bits == "8" || member(quantization, "load_in_8bit") == true) return Precision::int8;
  return std::nullopt;
}

std::optional<WeightBlock> weight_block_of(const Json& quantization, const Model& model) {
  const Json& weights = weights_in(quantization);
  for (const Json* sizes :
       {&member(quantization, "weight_block_size"), &member(weights, "block_structure")}) {
    if (sizes->is_null() || !model.precision) continue;
    const auto is_size = [](const Json& size) {
      return size.is_number() && size >= 1 && size <= kMaxLayerWidth;
    };
    if (!sizes->is_array() || sizes->size() != 2 || !std::ranges::all_of(*sizes, is_size))
      throw UnsupportedConfig("its weight block size is not two whole numbers");
    return WeightBlock{*model.precision, sizes->front().get<int>(), sizes->back().get<int>()};
  }
  const std::string algorithm = text_at(quantization, "quant_algo");
  if (algorithm == "FP8_PB_WO" || algorithm == "FP8_BLOCK_SCALES") return kUsualFp8Block;
  // A group size of -1 means a whole row. Engines can shrink the groups of a model with experts.
  const auto group = parse_count(text_at(weights, "group_size"));
  const bool is_integer = model.precision == Precision::int4 || model.precision == Precision::int8;
  if (is_integer && group > 0 && model.architecture && !model.architecture->moe)
    return WeightBlock{*model.precision, 1, *group};
  return std::nullopt;
}

/// Each group has a 16-bit scale, and a 4-bit zero point unless the quantization is symmetric.
std::optional<double> int4_scale_bytes_of(const Json& quantization) {
  const Json& weights = weights_in(quantization);
  if (member(weights, "group_size") == -1 || text_at(weights, "strategy") == "channel") return 0;
  const auto group = parse_count(text_at(weights, "group_size"));
  const bool is_symmetric = member(weights, "symmetric") == true || member(weights, "sym") == true ||
                            member(weights, "zero_point") == false;
  return group > 0 ? std::optional((is_symmetric ? 2 : 2.5) / *group) : std::nullopt;
}

Fp8Cache fp8_cache_of(const Json& quantization) {
  const Json& scheme = member(quantization, "kv_cache_scheme");
  const bool is_asked = uppercase(text_at(quantization, "kv_cache_quant_algo")) == "FP8" ||
                        uppercase(text_at(quantization, "kv_cache_scheme")) == "FP8" ||
                        (text_at(scheme, "num_bits") == "8" && text_at(scheme, "type") == "float");
  if (!is_asked) return Fp8Cache::no;
  return text_at(quantization, "quant_method") == "compressed-tensors" ? Fp8Cache::by_compressed_tensors
                                                                       : Fp8Cache::by_modelopt;
}

void give_up_on_architecture(Model& model, const UnsupportedConfig& problem) {
  model.architecture.reset();
  model.why_no_architecture = fmt::format("commroof does not understand the config: {}", problem.what());
}

/// The architecture must have been read before.
void apply_quantization(Model& model, const Json& quantization) {
  model.precision = precision_of(quantization);
  if (model.precision == Precision::int4) model.int4_scale_bytes = int4_scale_bytes_of(quantization);
  model.fp8_cache = fp8_cache_of(quantization);
  model.is_mxfp4 = text_at(quantization, "quant_method") == "mxfp4";
  try {
    // An FP8 checkpoint without blocks has none, whatever its maker's own has.
    const auto block = weight_block_of(quantization, model);
    if (block || model.precision == Precision::fp8) model.weight_block = block;
  } catch (const UnsupportedConfig& problem) {
    give_up_on_architecture(model, problem);
  }
}

/// Where the maker publishes FP8 weights in blocks, --precision fp8 stands for that checkpoint.
bool has_fp8_blocks(std::string_view type) {
  return std::ranges::any_of(std::array{"qwen3", "deepseek_v3", "kimi_k2", "glm_moe_dsa", "minimax_m2"},
                             [&](const char* start) { return type.starts_with(start); });
}

/// A layer has one all-reduce if it is a single block, or if it runs attention and the MLP in parallel.
int all_reduces_per_layer(const Json& config, std::string_view type) {
  const bool has_one_block = config.contains("hybrid_override_pattern") || contains(type, "mamba") ||
                             member(config, "parallel_attn") == true;
  return has_one_block ? 1 : 2;
}

Json parse_config(const ConfigFile& file) {
  InputFile input(file.name, file.text);
  return parse_json_document(input, nullptr).object;
}

}  // namespace

Model read_model_config(const ConfigFile& config, const std::optional<std::string>& as_type) {
  const Json whole = parse_config(config);
  const Json& language = language_part(whole);
  std::string type = as_type.value_or(name_at(language, "model_type").value_or(text_at(whole, "model_type")));
  if (type.ends_with("_text")) type.resize(type.rfind('_'));
  Model model{.all_reduces_per_layer = all_reduces_per_layer(language, type), .model_type = type};
  try {
    model.num_hidden_layers =
        required_at(language, {"num_hidden_layers", "n_layer", "n_layers", "num_layers"});
    model.hidden_size = required_at(language, {"hidden_size", "n_embd", "n_embed", "d_model", "dim"});
    if (model.num_hidden_layers > kMaxLayers)
      throw UnsupportedConfig(fmt::format("it has more than {} layers", kMaxLayers));
  } catch (const UnsupportedConfig& problem) {
    throw InputError(fmt::format("{}: {}. Name a model's config.json, or give --layers and --hidden.",
                                 config.name, problem.what()));
  }
  try {
    model.architecture = ArchitectureReader(language, model_family_of(type), model).read();
  } catch (const UnsupportedConfig& problem) {
    give_up_on_architecture(model, problem);
  }
  // A context may be longer than any layer is wide, and a bad value does not spoil the architecture.
  model.max_position_embeddings = parse_count(text_at(language, "max_position_embeddings")).value_or(0);
  if (has_fp8_blocks(type)) model.weight_block = kUsualFp8Block;
  for (const Json* part : {&whole, &language}) {
    for (const char* key : {"compression_config", "quantization_config"}) {
      if (!member(*part, key).empty()) apply_quantization(model, member(*part, key));
    }
  }
  return model;
}

void apply_quantization_config(Model& model, const ConfigFile& config) {
  apply_quantization(model, member(parse_config(config), "quantization"));
}

}  // namespace commroof::readers
