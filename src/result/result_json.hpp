#pragma once

#include <string>

#include "result/result.hpp"

namespace commroof {

std::string result_to_json(const Result& result);
/// Throws InputError naming the line or key at fault.
Result result_from_json(std::string_view text);

/// The JSON Schema of a result.
std::string result_schema();

}  // namespace commroof
