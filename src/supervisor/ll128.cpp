#include "supervisor/ll128.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace commroof::supervisor {

bool forces_ll128(const Variable& setting) {
  if (setting.name != "NCCL_PROTO") return false;
  const std::string value = uppercase(setting.value);
  return std::ranges::any_of(split(value, ';'), [](std::string_view entry) {
    return contains(entry, "LL128") != contains(entry, "^");
  });
}

std::optional<bool> enables_ll128(std::string_view message) {
  if (!trim(message).starts_with("AllReduce |")) return std::nullopt;
  // The cells are Tree and Ring with LL, LL128 and Simple, as "latency/bandwidth". A disabled one shows 0.
  const std::vector<std::string_view> cells = split(message, '|');
  if (cells.size() < 7) return std::nullopt;
  const auto is_on = [&](std::size_t cell) {
    return parse_real(trim(split(cells[cell], '/').back())).value_or(0) > 0;
  };
  return is_on(5) && (is_on(2) || !is_on(3));
}

}  // namespace commroof::supervisor
