#include "decode/known_models.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace commroof::decode {
namespace {

Model llama_like(const char* name, int layers, int hidden_size, int heads, int kv_heads,
                 int intermediate_size, int vocab_size, std::optional<MoeLayers> moe = std::nullopt) {
  return {
      name, layers, hidden_size,
      Architecture{{{layers, GroupedAttention{heads, kv_heads, 128}}}, intermediate_size, moe, vocab_size}};
}

Model deepseek_like(const char* name, int heads, int moe_layers, int experts, int vocab_size,
                    Precision precision) {
  const Architecture architecture{.attention = {{61, LatentAttention{heads, 1536, 512, 128, 64, 128}}},
                                  .intermediate_size = 18432,
                                  .moe = MoeLayers{moe_layers, experts, 8, 2048, 2048},
                                  .vocab_size = vocab_size};
  return {.name = name,
          .num_hidden_layers = 61,
          .hidden_size = 7168,
          .architecture = architecture,
          .precision = precision,
          .weight_block = kUsualFp8Block};
}

Model with_fp8_blocks(Model model) {
  model.weight_block = kUsualFp8Block;
  return model;
}

Model gpt_oss_120b() {
  const Architecture architecture{
      .attention = {{18, GroupedAttention{64, 8, 64, 128}}, {18, GroupedAttention{64, 8, 64}}},
      .moe = MoeLayers{36, 128, 4, 2880},
      .vocab_size = 201088};
  return {.name = "gpt-oss-120b",
          .num_hidden_layers = 36,
          .hidden_size = 2880,
          .architecture = architecture,
          .precision = Precision::fp4,
          .is_mxfp4 = true};
}

}  // namespace

const std::vector<Model>& known_models() {
  static const std::vector<Model> kModels{
      llama_like("llama-3.1-8b", 32, 4096, 32, 8, 14336, 128256),
      llama_like("llama-3.1-70b", 80, 8192, 64, 8, 28672, 128256),
      llama_like("llama-3.3-70b", 80, 8192, 64, 8, 28672, 128256),
      llama_like("llama-3.1-405b", 126, 16384, 128, 8, 53248, 128256),
      with_fp8_blocks(llama_like("qwen3-8b", 36, 4096, 32, 8, 12288, 151936)),
      with_fp8_blocks(llama_like("qwen3-32b", 64, 5120, 64, 8, 25600, 151936)),
      with_fp8_blocks(llama_like("qwen3-235b-a22b", 94, 4096, 64, 4, 0, 151936, MoeLayers{94, 128, 8, 1536})),
      llama_like("mixtral-8x7b", 32, 4096, 32, 8, 0, 32000, MoeLayers{32, 8, 2, 14336}),
      gpt_oss_120b(),
      deepseek_like("deepseek-v3", 128, 58, 256, 129280, Precision::fp8),
      deepseek_like("kimi-k2.5", 64, 60, 384, 163840, Precision::int4)};
  return kModels;
}

const Model* find_known_model(std::string_view name) {
  std::string wanted = lowercase(split(name, '/').back());
  if (wanted.starts_with("meta-")) wanted.erase(0, wanted.find('-') + 1);
  for (const std::string_view ending : {"-v0.1", "-instruct"}) {
    if (wanted.ends_with(ending)) wanted.erase(wanted.size() - ending.size());
  }
  const auto found = std::ranges::find(known_models(), wanted, &Model::name);
  return found == known_models().end() ? nullptr : &*found;
}

}  // namespace commroof::decode
