#pragma once

#include "util/environment.hpp"
#include "util/text.hpp"

namespace commroof {

/// Whether a variable may go into a result: it steers a collective library and does not look like a secret.
bool is_recordable(const Variable& variable);

/// Prepares a command line for a result, by hiding the value of any NAME=VALUE that may not be recorded.
Strings without_secrets(Strings words);

/// Puts "..." in place of passwords, tokens, the values of foreign variables and the paths of URLs in another
/// program's output. Only the first 4 KiB are kept. Shorten the text only afterwards: a cut can hide a name.
std::string hide_secrets(std::string_view text);

}  // namespace commroof
