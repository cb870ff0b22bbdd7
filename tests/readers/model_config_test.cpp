#include "decode/engine_support.hpp"
#include "readers/models/config.hpp"
#include "support/process.hpp"
#include "support/reading.hpp"
#include "util/error.hpp"

namespace commroof::test {
namespace {

std::string config_with(std::string_view type, std::string_view more) {
  return fmt::format(
      R"({{"model_type": "{}", "num_hidden_layers": 8, "hidden_size": 1024, "num_attention_heads": 16,
                   "intermediate_size": 4096, "vocab_size": 1000{}{}}})",
      type, more.empty() ? "" : ", ", more);
}

Model model_with(std::string_view type, std::string_view more) {
  return readers::read_model_config({"config.json", config_with(type, more)});
}

template <class Kind>
int layers_with(const Model& model, const Kind& kind) {
  for (const AttentionLayers& layers : model.architecture.value().attention) {
    if (const Kind* own = std::get_if<Kind>(&layers.kind); own != nullptr && *own == kind)
      return layers.count;
  }
  return 0;
}

TEST(ModelConfigs, GiveTheContextLengthIfTheyHaveOne) {
  EXPECT_EQ(model_with("llama", R"("max_position_embeddings": 10485760)").max_position_embeddings,
            10'485'760);
  EXPECT_EQ(model_with("llama", "").max_position_embeddings, 0);
  EXPECT_TRUE(model_with("llama", R"("max_position_embeddings": "long")").architecture);
}

TEST(ModelConfigs, ANestedOneGivesItsLanguageModel) {
  const Model model = readers::read_model_config({"config.json", sample("model-config.json")});
  EXPECT_EQ(model.hidden_size, 2048);
  EXPECT_EQ(layers_with(model, LatentAttention{16, 0, 512, 128, 64, 128}), 10);
  const MoeLayers moe = model.architecture->moe.value();
  EXPECT_THAT((std::array{moe.count, moe.num_experts, moe.num_experts_per_tok, moe.moe_intermediate_size,
                          moe.shared_expert_intermediate_size}),
              ElementsAre(8, 64, 6, 1024, 2048));
  EXPECT_EQ(model.precision, Precision::int4);
}

TEST(ModelConfigs, WindowsAndLinearLayersAreCounted) {
  const GroupedAttention sliding{16, 16, 64, 512};
  EXPECT_EQ(layers_with(model_with("mistral", R"("sliding_window": 512)"), sliding), 8);
  EXPECT_EQ(layers_with(model_with("gemma2", R"("sliding_window": 512, "head_dim": 64)"), sliding), 4);
  EXPECT_EQ(
      layers_with(model_with("qwen2", R"("sliding_window": 512, "use_sliding_window": false)"), sliding), 0);
  const Model hybrid = model_with(
      "qwen3_next",
      R"("linear_num_key_heads": 4, "linear_key_head_dim": 32, "linear_num_value_heads": 8, "linear_value_head_dim": 64, "num_key_value_heads": 2)");
  EXPECT_EQ(layers_with(hybrid, LinearAttention{4, 32, 8, 64}), 6);
  EXPECT_EQ(layers_with(hybrid, GroupedAttention{16, 2, 64, {}, true}), 2);
}

TEST(ModelConfigs, GemmaLeavesItsDefaultsUnsaid) {
  const Model model =
      readers::read_model_config({"", R"({"text_config": {"model_type": "gemma3_text", "hidden_size": 2560,
      "intermediate_size": 10240, "num_hidden_layers": 34, "sliding_window": 1024}})"});
  EXPECT_EQ(layers_with(model, GroupedAttention{8, 4, 256, 1024}), 29);
  EXPECT_TRUE(model.architecture->tie_word_embeddings);
}

TEST(ModelConfigs, QuantizationIsReadInEachToolsWords) {
  for (const auto& [words, precision] :
       std::initializer_list<std::pair<const char*, std::optional<Precision>>>{
           {R"("quant_method": "fp8")", Precision::fp8},
           {R"("quant_method": "mxfp4")", Precision::fp4},
           {R"("quant_method": "awq", "bits": 4)", Precision::int4},
           {R"("quant_method": "modelopt", "quant_algo": "NVFP4")", Precision::fp4},
           {R"("load_in_8bit": true, "load_in_4bit": false)", Precision::int8},
           {R"("quant_method": "gptq", "bits": 3)", std::nullopt}})
    EXPECT_EQ(model_with("llama", fmt::format(R"("quantization_config": {{{}}})", words)).precision,
              precision)
        << words;
}

std::string with_quantization(std::string_view words, std::string_view more = "") {
  return fmt::format(R"("quantization_config": {{{}}}{}{})", words, more.empty() ? "" : ", ", more);
}

constexpr const char* kFp8InBlocks = R"("quant_method": "fp8", "weight_block_size": [128, 128])";

TEST(ModelConfigs, WeightBlocksLimitTheTpSize) {
  using Cause = decode::EngineRefusal::Cause;
  const auto cause = [](const Model& model, int tp, Precision weights = Precision::fp8) {
    const auto refusal = decode::engine_refusal(model, {nullptr, {tp}, weights});
    return refusal ? std::optional(refusal->cause) : std::nullopt;
  };
  const auto with_experts = [](int count, int shared_expert_intermediate_size) {
    return fmt::format(R"("num_experts": {}, "num_experts_per_tok": 2, "moe_intermediate_size": 768,
                    "shared_expert_intermediate_size": {})",
                       count, shared_expert_intermediate_size);
  };
  const Model routed = model_with("qwen2_moe", with_quantization(kFp8InBlocks, with_experts(8, 1024)));
  EXPECT_EQ(cause(routed, 2), std::nullopt);
  EXPECT_EQ(cause(routed, 4), Cause::expert_blocks);
  EXPECT_EQ(cause(routed, 4, Precision::bf16), std::nullopt);
  // Expert parallelism helps neither a shared expert nor experts that do not divide.
  EXPECT_EQ(cause(model_with("qwen2_moe", with_quantization(kFp8InBlocks, with_experts(8, 768))), 4),
            Cause::weight_blocks);
  EXPECT_EQ(cause(model_with("qwen2_moe", with_quantization(kFp8InBlocks, with_experts(6, 1024))), 4),
            Cause::weight_blocks);
  // One head of 64 on each GPU.
  EXPECT_EQ(cause(model_with("llama", with_quantization(kFp8InBlocks)), 16), Cause::weight_blocks);
  EXPECT_EQ(
      cause(model_with("llama", with_quantization(R"("quant_method": "awq", "bits": 4, "group_size": 128)")),
            16, Precision::int4),
      Cause::weight_blocks);
  // The maker's blocks are assumed only where the config is not that of an FP8 checkpoint.
  EXPECT_EQ(cause(model_with("qwen3_moe", with_experts(8, 0)), 4), Cause::expert_blocks);
  EXPECT_EQ(
      cause(model_with("qwen3_moe", with_quantization(R"("quant_method": "fp8")", with_experts(8, 0))), 4),
      std::nullopt);
  EXPECT_FALSE(model_with("llama", with_quantization(R"("quant_method": "fp8", "weight_block_size": [0, 1])"))
                   .architecture);
}

TEST(ModelConfigs, TheCacheHas16BitsUnlessTheEngineIsAskedForFp8) {
  using decode::Engine;
  const auto cache = [](const Model& model, Engine engine, const char* system = "h100") {
    return decode::default_cache_precision(model, Precision::fp8, engine, &hardware::system_named(system));
  };
  EXPECT_EQ(cache(model_with("llama", with_quantization(kFp8InBlocks)), Engine::vllm), Precision::bf16);
  const Model modelopt =
      model_with("llama", with_quantization(R"("quant_algo": "FP8", "kv_cache_quant_algo": "FP8")"));
  for (const Engine engine : {Engine::vllm, Engine::sglang, Engine::trtllm})
    EXPECT_EQ(cache(modelopt, engine), Precision::fp8);
  const Model compressed = model_with("llama", with_quantization(R"("quant_method": "compressed-tensors",
      "config_groups": {"a": {"weights": {"num_bits": 8, "type": "float"}}},
      "kv_cache_scheme": {"num_bits": 8, "type": "float"})"));
  EXPECT_EQ(cache(compressed, Engine::vllm), Precision::fp8);
  EXPECT_EQ(cache(compressed, Engine::sglang), Precision::bf16);
  const Model sparse = model_with("deepseek_v32", R"("kv_lora_rank": 512, "qk_nope_head_dim": 128,
      "qk_rope_head_dim": 64, "v_head_dim": 128, "index_topk": 64, "index_n_heads": 4, "index_head_dim": 128)");
  EXPECT_EQ(cache(sparse, Engine::sglang, "b200"), Precision::fp8);
  EXPECT_EQ(cache(sparse, Engine::sglang, "h200"), Precision::bf16);
}

TEST(ModelConfigs, WhatIsNotUnderstoodIsNamedAndNotGuessed) {
  for (const auto& [model, reason] :
       {std::pair{model_with("jamba", ""), "'jamba'"},
        {model_with("llama", R"("layer_types": ["conv"])"), "'conv'"},
        {model_with("mixtral", R"("num_local_experts": 8)"), "num_experts_per_tok"},
        {model_with("llama", R"("num_key_value_heads": -1)"), "num_key_value_heads"}}) {
    EXPECT_FALSE(model.architecture);
    EXPECT_EQ(model.num_hidden_layers, 8);
    EXPECT_THAT(model.why_no_architecture, HasSubstr(reason));
  }
  EXPECT_TRUE(readers::read_model_config({"", config_with("my_llama", "")}, "llama").architecture);
}

TEST(ModelConfigs, OneThatIsCutOrHasNoShapeIsRefused) {
  const std::string text = sample("model-config.json");
  for (std::size_t length = 0; length < text.rfind('}'); ++length)
    EXPECT_THROW(readers::read_model_config({"config.json", text.substr(0, length)}), InputError) << length;
  for (const char* size : {"0", "-5", "1e30", "\"big\"", "2.5"})
    EXPECT_THROW(readers::read_model_config({"config.json", replaced(text, "2048", size)}), InputError)
        << size;
}

class ModelFiles : public InFolder {
 protected:
  [[nodiscard]] std::string decode(const std::string& model) const {
    const Outcome outcome =
        shell(fmt::format("HF_HOME=hf commroof decode --system h100 --tp 2 --batch 1 --model {}", model));
    return unwrapped(outcome.out + outcome.err);
  }
};

TEST_F(ModelFiles, AreFoundInAFolderAndInTheHubCache) {
  write("mine/config.json", "\xEF\xBB\xBF" + replaced(config_with("llama", ""), "\n", "\r\n"));
  write("mine/hf_quant_config.json", R"({"quantization": {"quant_algo": "FP8"}})");
  EXPECT_THAT(decode("mine/"), AllOf(HasSubstr("mine (8 layers"), HasSubstr("fp8 weights")));
  write("hf/hub/models--org--m/refs/main", "abc\n");
  write("hf/hub/models--org--m/snapshots/abc/config.json", sample("model-config.json"));
  write("hf/hub/models--org--m/snapshots/newer/config.json", config_with("llama", ""));
  EXPECT_THAT(decode("org/m"), HasSubstr("org/m (10 layers"));
  EXPECT_THAT(decode("meta-llama/Llama-3.1-8B-Instruct"), HasSubstr("(32 layers"));
  EXPECT_THAT(decode("org/absent"), AllOf(HasSubstr("hf/hub"), HasSubstr("llama-3.1-70b")));
}

TEST_F(ModelFiles, ASyntaxErrorIsNamedWithItsLine) {
  write("config.json", replaced(sample("model-config.json"), "8192,", "8192"));
  EXPECT_THAT(decode("config.json"), HasSubstr("config.json:9:"));
}

}  // namespace
}  // namespace commroof::test
