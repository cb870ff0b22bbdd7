#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include "core/text.hpp"

namespace commroof {

std::string vtextf(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace commroof
