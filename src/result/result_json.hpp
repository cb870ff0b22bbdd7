#pragma once

#include <functional>
#include <string>

#include "result/result.hpp"

namespace commroof {

std::string result_to_json(const Result& result);
/// Throws InputError naming the line or key at fault.
Result result_from_json(std::string_view text);

/// Calls `visit` with each text in the result and its JSON key. The names of enums are not texts.
void for_each_text(Result& result, const std::function<void(std::string_view key, std::string& text)>& visit);

/// The JSON Schema of a result.
std::string result_schema();

}  // namespace commroof
