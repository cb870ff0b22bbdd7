#pragma once

#include "result/model_shape.hpp"
#include "util/units.hpp"

namespace commroof::readers {

inline constexpr int kMaxLayers = 4096;
inline constexpr int kMaxLayerWidth = 1 << 22;
inline constexpr Bytes kMaxConfigBytes = 8 * kMiB;

struct ConfigFile {
  std::string name;
  std::string text;
};

/// Reads a Hugging Face config.json, with `as_type` in place of its model_type. Throws InputError unless it
/// has the number of layers and the hidden size. Any other problem only leaves the architecture unknown.
Model read_model_config(const ConfigFile& config, const std::optional<std::string>& as_type = std::nullopt);

/// Reads ModelOpt's hf_quant_config.json, which lies beside a config that does not mention it.
void apply_quantization_config(Model& model, const ConfigFile& config);

}  // namespace commroof::readers
