#pragma once

#include "result/model.hpp"

namespace commroof::decode {

/// By the figures in their makers' configs.
const std::vector<Model>& known_models();

/// Also as the hub spells it, such as meta-llama/Llama-3.1-8B-Instruct. Null for any other.
const Model* find_known_model(std::string_view name);

}  // namespace commroof::decode
