#pragma once

#include "result/model.hpp"
#include "util/units.hpp"

namespace commroof::readers {

inline constexpr int kMaxLayers = 4096;
inline constexpr int kWidestLayer = 1 << 22;
inline constexpr Bytes kLargestConfig = 8 * kMiB;

struct ConfigFile {
  std::string name;
  std::string text;
};

/// A Hugging Face config.json. `as_type` stands in for its model_type. Throws InputError unless it states the
/// layers and the hidden size; whatever else is strange only leaves the architecture unknown.
Model read_model_config(const ConfigFile& config, const std::optional<std::string>& as_type = std::nullopt);

/// NVIDIA's hf_quant_config.json, which lies beside a config that does not mention it.
void apply_quantization_config(Model& model, const ConfigFile& config);

}  // namespace commroof::readers
