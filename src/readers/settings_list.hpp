#pragma once

#include <vector>

#include "readers/lines/text_input.hpp"
#include "util/environment.hpp"

namespace commroof::readers {

inline constexpr std::size_t kMaxListedSettings = 64;

/// Variables as people pass them around: NAME=VALUE, with export, ENV, -x or -e in front or a command behind,
/// or as YAML, JSON or Python's os.environ. Of a name that repeats, the last value counts. Throws InputError
/// naming the line.
std::vector<Variable> read_settings_list(const std::string& path, ByteSource bytes);

}  // namespace commroof::readers
