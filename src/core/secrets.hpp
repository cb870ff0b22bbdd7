#pragma once

#include "core/environment.hpp"
#include "core/text.hpp"

namespace commroof {

/// Whether a variable may go into a result: it steers a collective library and does not look like a secret.
bool is_recordable(const Variable& variable);
/// A command line for the record: the value of any NAME=VALUE in it that may not be recorded is left out.
Strings without_secrets(Strings words);

}  // namespace commroof
