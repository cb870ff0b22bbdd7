#include "readers/models/config.hpp"

#include <algorithm>

#include "readers/input/json_parser.hpp"

namespace commroof::readers {
namespace {

using Keys = std::initializer_list<const char*>;

/// A model type whose layers are attention and a gated MLP, with what its configs leave unsaid.
struct Family {
  std::string_view types;
  int full_attention_every = 0;  ///< Of its layers, if the config has no list of them.
  bool gates_attention = false;
  bool shares_an_expert = false;  ///< As wide as `intermediate_size`.
  int vocabulary = 0;             ///< This and the next three stand in for missing keys, unless they are 0.
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  bool ties_embeddings = false;
};
constexpr std::array kFamilies{
    Family{"llama mistral ministral ministral3 mixtral phi3 phimoe granite granitemoe internlm2 internlm3 "
           "olmo2 olmo3 olmoe seed_oss smollm3 gpt_oss minimax_m2 glm glm4 glm4_moe glm4_moe_lite "
           "glm_moe_dsa deepseek deepseek_v2 deepseek_v3 deepseek_v32 kimi_k2 qwen2 qwen2_moe qwen2_vl "
           "qwen2_5_vl qwen3 qwen3_moe qwen3_vl qwen3_vl_moe"},
    Family{.types = "gemma", .head_size = 256, .ties_embeddings = true},
    Family{.types = "gemma2", .full_attention_every = 2, .head_size = 256, .ties_embeddings = true},
    Family{.types = "gemma3",
           .full_attention_every = 6,
           .vocabulary = 262'208,
           .heads = 8,
           .kv_heads = 4,
           .head_size = 256,
           .ties_embeddings = true},
    Family{.types = "gemma4", .full_attention_every = 6, .shares_an_expert = true, .ties_embeddings = true},
    Family{.types = "llama4", .full_attention_every = 4, .shares_an_expert = true},
    Family{.types = "qwen3_next qwen3_5 qwen3_5_moe", .full_attention_every = 4, .gates_attention = true}};

struct NotUnderstood : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Under the first of the keys that is set.
std::optional<int> count_at(const Json& config, Keys keys) {
  for (const char* key : keys) {
    if (member(config, key).is_null()) continue;
    const auto count = parse_count(text_at(config, key));
    if (!count || *count > kWidestLayer)
      throw NotUnderstood(fmt::format("{} is not a whole number up to {}", key, kWidestLayer));
    if (*count > 0) return count;
  }
  return std::nullopt;
}

int needed_at(const Json& config, Keys keys) {
  if (const auto count = count_at(config, keys)) return *count;
  throw NotUnderstood(fmt::format("{} is missing or 0", *keys.begin()));
}

/// The language model's part of a multimodal config.
const Json& language_part(const Json& config) {
  const Json* part = &config;
  for (const char* key : {"thinker_config", "llm_config", "language_config", "text_config"}) {
    if (member(*part, key).is_object()) part = &member(*part, key);
  }
  return *part;
}

class ArchitectureReader {
 public:
  ArchitectureReader(const Json& config, const Family& family, const Model& model)
      : config_(config), family_(family), model_(model) {}

  [[nodiscard]] Architecture read() const {
    for (const char* key : {"num_kv_shared_layers", "hidden_size_per_layer_input"}) {
      if (count({key})) throw NotUnderstood(fmt::format("it has {}, which commroof does not model", key));
    }
    Architecture architecture{.experts = experts()};
    for (int layer = 0; layer < model_.layers; ++layer) {
      const auto kind = attention(layer_type(layer));
      auto& groups = architecture.attention;
      if (std::ranges::find(groups, kind, &AttentionLayers::kind) == groups.end())
        groups.push_back({0, kind});
      ++std::ranges::find(groups, kind, &AttentionLayers::kind)->count;
    }
    if (architecture.experts.value_or(Experts{}).layers < model_.layers)
      architecture.mlp_width = needed({"intermediate_size_mlp", "intermediate_size"});
    architecture.vocabulary = needed({"vocab_size"}, family_.vocabulary);
    const Json& ties = member(config_, "tie_word_embeddings");
    architecture.ties_embeddings = ties.is_null() ? family_.ties_embeddings : ties == true;
    return architecture;
  }

 private:
  [[nodiscard]] std::optional<int> count(Keys keys) const { return count_at(config_, keys); }
  [[nodiscard]] int needed(Keys keys, int usual = 0) const {
    return usual > 0 ? count(keys).value_or(usual) : needed_at(config_, keys);
  }

  [[nodiscard]] std::string layer_type(int layer) const {
    if (const Json& types = list_at(config_, "layer_types"); !types.empty()) {
      const auto index = static_cast<std::size_t>(layer);
      if (index >= types.size() || !types[index].is_string())
        throw NotUnderstood("layer_types does not name every layer");
      return types[index].get<std::string>();
    }
    if (family_.full_attention_every > 0) {
      const int every =
          count({"full_attention_interval", "sliding_window_pattern"}).value_or(family_.full_attention_every);
      if ((layer + 1) % every == 0) return "full_attention";
      if (family_.gates_attention) return "linear_attention";
    }
    const bool slides = count({"sliding_window", "attention_chunk_size"}) &&
                        member(config_, "use_sliding_window") != false &&
                        layer >= count({"max_window_layers"}).value_or(0);
    return slides ? "sliding_attention" : "full_attention";
  }

  [[nodiscard]] decltype(AttentionLayers::kind) attention(const std::string& type) const {
    if (type == "linear_attention") {
      return LinearAttention{needed({"linear_num_key_heads"}), needed({"linear_key_head_dim"}),
                             needed({"linear_num_value_heads"}), needed({"linear_value_head_dim"})};
    }
    const bool slides = type == "sliding_attention" || type == "chunked_attention";
    if (!slides && type != "full_attention" && type != "deepseek_sparse_attention")
      throw NotUnderstood(fmt::format("it has layers of the type '{}'", type));
    const int heads = needed({"num_attention_heads"}, family_.heads);
    if (count({"kv_lora_rank"})) return latent_attention(heads);
    GroupedAttention grouped{
        .heads = heads,
        .kv_heads = needed({"num_key_value_heads"}, family_.kv_heads > 0 ? family_.kv_heads : heads),
        .head_size = needed({"head_dim"},
                            family_.head_size > 0 ? family_.head_size : std::max(model_.hidden / heads, 1)),
        .has_gate = family_.gates_attention && member(config_, "attn_output_gate") != false};
    if (slides) {
      grouped.window = needed({"sliding_window", "attention_chunk_size"});
    } else {
      grouped.kv_heads = count({"num_global_key_value_heads"}).value_or(grouped.kv_heads);
      grouped.head_size = count({"global_head_dim"}).value_or(grouped.head_size);
    }
    return grouped;
  }

  [[nodiscard]] LatentAttention latent_attention(int heads) const {
    LatentAttention latent{heads,
                           count({"q_lora_rank"}).value_or(0),
                           needed({"kv_lora_rank"}),
                           needed({"qk_nope_head_dim"}),
                           needed({"qk_rope_head_dim"}),
                           needed({"v_head_dim"})};
    if (const auto picks = count({"index_topk"}))
      latent.indexer = {needed({"index_n_heads"}), needed({"index_head_dim"}), *picks};
    return latent;
  }

  [[nodiscard]] bool has_experts(int layer) const {
    const Json& without = list_at(config_, "mlp_only_layers");
    return layer >= count({"first_k_dense_replace"}).value_or(0) &&
           layer % count({"moe_layer_freq"}).value_or(1) == 0 &&
           (layer + 1) % count({"decoder_sparse_step", "interleave_moe_layer_step"}).value_or(1) == 0 &&
           std::ranges::none_of(without, [&](const Json& listed) { return listed == layer; });
  }

  [[nodiscard]] std::optional<Experts> experts() const {
    const auto routed = count({"n_routed_experts", "num_local_experts", "num_experts"});
    if (!routed || member(config_, "enable_moe_block") == false) return std::nullopt;
    Experts experts{.count = *routed,
                    .per_token = needed({"num_experts_per_tok", "top_k_experts", "experts_per_token"}),
                    .width = needed({"moe_intermediate_size", "intermediate_size"})};
    const std::int64_t shared =
        family_.shares_an_expert
            ? needed({"intermediate_size"})
            : (std::int64_t{count({"n_shared_experts"}).value_or(0)} * experts.width) +
                  count({"shared_expert_intermediate_size", "shared_intermediate_size"}).value_or(0);
    if (experts.per_token > experts.count || shared > kWidestLayer)
      throw NotUnderstood("a token passes more experts than there can be");
    experts.shared_width = static_cast<int>(shared);
    for (int layer = 0; layer < model_.layers; ++layer) experts.layers += has_experts(layer) ? 1 : 0;
    return experts.layers > 0 ? std::optional(experts) : std::nullopt;
  }

  const Json& config_;
  const Family& family_;
  const Model& model_;
};

const Family& family_of(std::string type) {
  if (type.empty())
    throw NotUnderstood("it has no model_type. If it is built like a known one, name that with --model-type");
  if (type.ends_with("_text")) type.resize(type.rfind('_'));
  for (const Family& family : kFamilies) {
    if (std::ranges::count(split_words(family.types), type) > 0) return family;
  }
  throw NotUnderstood(fmt::format(
      "the type '{}' is unknown. If it is built like a known one, name that with --model-type", type));
}

const Json& weights_in(const Json& quantization) {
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

/// Throws NotUnderstood.
std::optional<ScaleBlock> scale_block_of(const Json& quantization, const Model& model) {
  const Json& weights = weights_in(quantization);
  for (const Json* sizes :
       {&member(quantization, "weight_block_size"), &member(weights, "block_structure")}) {
    if (sizes->is_null() || !model.precision) continue;
    const auto is_size = [](const Json& size) {
      return size.is_number() && size >= 1 && size <= kWidestLayer;
    };
    if (!sizes->is_array() || sizes->size() != 2 || !std::ranges::all_of(*sizes, is_size))
      throw NotUnderstood("the size of the weights' blocks is not two whole numbers");
    return ScaleBlock{*model.precision, sizes->front().get<int>(), sizes->back().get<int>()};
  }
  const std::string algorithm = text_at(quantization, "quant_algo");
  if (algorithm == "FP8_PB_WO" || algorithm == "FP8_BLOCK_SCALES") return kUsualFp8Block;
  // A group size of -1 means a whole row. Engines can shrink the groups of a model with experts.
  const auto group = parse_count(text_at(weights, "group_size"));
  const bool is_integer = model.precision == Precision::int4 || model.precision == Precision::int8;
  if (is_integer && group > 0 && model.architecture && !model.architecture->experts)
    return ScaleBlock{*model.precision, 1, *group};
  return std::nullopt;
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

void give_up_on_architecture(Model& model, const NotUnderstood& problem) {
  model.architecture.reset();
  model.why_unknown = fmt::format("The architecture is not understood: {}.", problem.what());
}

/// The model has its architecture already.
void apply_quantization(Model& model, const Json& quantization) {
  model.precision = precision_of(quantization);
  model.fp8_cache = fp8_cache_of(quantization);
  model.is_mxfp4 = text_at(quantization, "quant_method") == "mxfp4";
  try {
    // An FP8 checkpoint without blocks has none, whatever its maker's own has.
    const auto block = scale_block_of(quantization, model);
    if (block || model.precision == Precision::fp8) model.scale_block = block;
  } catch (const NotUnderstood& problem) {
    give_up_on_architecture(model, problem);
  }
}

/// Whether the maker publishes FP8 weights in blocks, which is then what --precision fp8 stands for.
bool has_fp8_blocks(std::string_view type) {
  return std::ranges::any_of(std::array{"qwen3", "deepseek_v3", "kimi_k2", "glm_moe_dsa", "minimax_m2"},
                             [&](const char* start) { return type.starts_with(start); });
}

/// A layer that is one block alone ends in one all-reduce.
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
  const std::string type =
      as_type.value_or(name_at(language, "model_type").value_or(text_at(whole, "model_type")));
  Model model{.all_reduces_per_layer = all_reduces_per_layer(language, type)};
  try {
    model.layers = needed_at(language, {"num_hidden_layers", "n_layer", "n_layers", "num_layers"});
    model.hidden = needed_at(language, {"hidden_size", "n_embd", "n_embed", "d_model", "dim"});
    if (model.layers > kMaxLayers) throw NotUnderstood(fmt::format("it has more than {} layers", kMaxLayers));
  } catch (const NotUnderstood& problem) {
    throw InputError(fmt::format("{}: {}. Name a model's config.json, or give --layers and --hidden.",
                                 config.name, problem.what()));
  }
  try {
    model.architecture = ArchitectureReader(language, family_of(type), model).read();
  } catch (const NotUnderstood& problem) {
    give_up_on_architecture(model, problem);
  }
  if (has_fp8_blocks(type)) model.scale_block = kUsualFp8Block;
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
