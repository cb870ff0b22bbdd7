#include "decode/known_models.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace commroof::decode {
namespace {

Model grouped_model(const char* name, int layers, int hidden, int heads, int kv_heads, int mlp_width,
                    int vocabulary, std::optional<Experts> experts = std::nullopt) {
  return {name, layers, hidden,
          Architecture{{{layers, GroupedAttention{heads, kv_heads, 128}}}, mlp_width, experts, vocabulary}};
}

Model like_deepseek(const char* name, int heads, int expert_layers, int experts, int vocabulary,
                    Precision precision) {
  return {.name = name,
          .layers = 61,
          .hidden = 7168,
          .architecture = Architecture{{{61, LatentAttention{heads, 1536, 512, 128, 64, 128}}},
                                       18432,
                                       Experts{expert_layers, experts, 8, 2048, 2048},
                                       vocabulary},
          .precision = precision,
          .scale_block = kUsualFp8Block};
}

Model with_fp8_blocks(Model model) {
  model.scale_block = kUsualFp8Block;
  return model;
}

Model gpt_oss_120b() {
  return {.name = "gpt-oss-120b",
          .layers = 36,
          .hidden = 2880,
          .architecture =
              Architecture{{{18, GroupedAttention{64, 8, 64, 128}}, {18, GroupedAttention{64, 8, 64}}},
                           0,
                           Experts{36, 128, 4, 2880},
                           201088},
          .precision = Precision::fp4,
          .is_mxfp4 = true};
}

}  // namespace

const std::vector<Model>& known_models() {
  static const std::vector<Model> kModels{
      grouped_model("llama-3.1-8b", 32, 4096, 32, 8, 14336, 128256),
      grouped_model("llama-3.1-70b", 80, 8192, 64, 8, 28672, 128256),
      grouped_model("llama-3.3-70b", 80, 8192, 64, 8, 28672, 128256),
      grouped_model("llama-3.1-405b", 126, 16384, 128, 8, 53248, 128256),
      with_fp8_blocks(grouped_model("qwen3-8b", 36, 4096, 32, 8, 12288, 151936)),
      with_fp8_blocks(grouped_model("qwen3-32b", 64, 5120, 64, 8, 25600, 151936)),
      with_fp8_blocks(
          grouped_model("qwen3-235b-a22b", 94, 4096, 64, 4, 0, 151936, Experts{94, 128, 8, 1536})),
      grouped_model("mixtral-8x7b", 32, 4096, 32, 8, 0, 32000, Experts{32, 8, 2, 14336}),
      gpt_oss_120b(),
      like_deepseek("deepseek-v3", 128, 58, 256, 129280, Precision::fp8),
      like_deepseek("kimi-k2.5", 64, 60, 384, 163840, Precision::int4)};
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
