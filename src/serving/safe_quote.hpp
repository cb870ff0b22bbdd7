#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace commroof::serving {

/// A server's words as they may be shown and stored: one short line, without secrets or a part of the API
/// key. Servers quote a wrong key back, escaped, encoded, cut short or masked.
std::string safe_quote(std::string_view text, const std::optional<std::string>& api_key);

}  // namespace commroof::serving
