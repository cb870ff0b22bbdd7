#pragma once

#include <unistd.h>

#include "util/text.hpp"

namespace commroof {

/// Results go to standard output. Throws OutputError if they cannot be written.
void print_result(std::string_view text, int descriptor = STDOUT_FILENO);
/// Everything else goes to standard error.
void print_diagnostic(std::string_view text);
void print_error(std::string_view message);

}  // namespace commroof
