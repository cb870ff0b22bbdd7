#pragma once

#include "decode/answer.hpp"

namespace commroof::decode {

/// Where the inputs contradict each other, or the answer.
Strings warnings_on(const Answer& answer);

}  // namespace commroof::decode
