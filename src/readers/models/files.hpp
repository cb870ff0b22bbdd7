#pragma once

#include "result/model.hpp"

namespace commroof::readers {

/// From a config file, "-", a model's folder, or an id in the local Hugging Face cache. Nothing if `name` is
/// none of them. Throws InputError for one that cannot be read.
std::optional<Model> find_model(const std::string& name, const std::optional<std::string>& as_type);

/// Where Hugging Face's libraries keep what they have downloaded.
std::string hub_cache_folder();

}  // namespace commroof::readers
