#pragma once

#include "readers/input/input_file.hpp"
#include "util/environment.hpp"

namespace commroof::readers {

inline constexpr std::size_t kMaxListedSettings = 64;

/// Reads NAME=VALUE, with export, ENV, -x or -e in front or a command behind, and the same in YAML, JSON or
/// Python's os.environ. If a name repeats, its last value counts. Throws InputError, naming the line.
std::vector<Variable> read_settings_list(InputFile input);

}  // namespace commroof::readers
