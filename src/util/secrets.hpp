#pragma once

#include "util/environment.hpp"
#include "util/text.hpp"

namespace commroof {

/// Whether a variable may go into a result: it steers a collective library and does not look like a secret.
bool is_recordable(const Variable& variable);

/// A command line for the record: the value of any NAME=VALUE in it that may not be recorded is left out.
Strings without_secrets(Strings words);

/// Another program's words, such as a log line or a server's reply, with "..." in place of passwords, tokens,
/// the values of foreign variables and the paths of URLs. Only the first 4 KiB are kept. Shorten the
/// text further afterwards, never before.
std::string hide_secrets(std::string_view text);

}  // namespace commroof
