#pragma once

#include "util/text.hpp"

namespace commroof {

/// " Did you mean NAME?" for the name that the text most likely misspells or cuts short. Empty if none is
/// near.
std::string suggestion_for(std::string_view text, const Strings& names);

/// "'TEXT' is not one of a, b, c.", with a suggestion.
std::string not_one_of(std::string_view text, const Strings& names);

}  // namespace commroof
