#include "protocol/call.hpp"

#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof {

int parse_hidden_size(const std::string& text) {
  constexpr int kMaxHiddenSize = 1 << 20;
  const auto size = parse_count(text);
  if (size > 0 && size <= kMaxHiddenSize && *size % kHiddenMultiple == 0) return *size;
  throw InputError(fmt::format("'{}' is not a hidden size, which is a multiple of {} up to {}.", text,
                               kHiddenMultiple, kMaxHiddenSize));
}

}  // namespace commroof
