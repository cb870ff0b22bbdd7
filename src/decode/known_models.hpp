#pragma once

#include "result/model_shape.hpp"

namespace commroof::decode {

/// Their figures are those of their makers' configs.
const std::vector<Model>& known_models();

/// The name may be the hub's, such as meta-llama/Llama-3.1-8B-Instruct. An unknown one gives null.
const Model* find_known_model(std::string_view name);

}  // namespace commroof::decode
