#include "util/units.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "util/text.hpp"

namespace commroof {

std::optional<Bytes> parse_size(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789.eE+"), text.size());
  const auto number = parse_real(text.substr(0, digits));
  std::string unit = lowercase(trim(text.substr(digits)));
  if (unit.size() == 3 && unit.ends_with("ib")) unit.resize(1);
  if (unit.ends_with('b')) unit.pop_back();

  constexpr std::array<std::string_view, 4> kUnits{"", "k", "m", "g"};
  const auto* const found = std::ranges::find(kUnits, unit);
  if (!number || found == kUnits.end()) return std::nullopt;
  const double bytes = std::ldexp(*number, 10 * static_cast<int>(found - kUnits.begin()));
  constexpr double kMaxExactBytes = 0x1p53;
  if (bytes > kMaxExactBytes) return std::nullopt;
  return static_cast<Bytes>(bytes);
}

std::string format_number(double value) {
  if (value == 0 || !std::isfinite(value)) return fmt::format("{}", value);
  // The nudge keeps 99.96 from printing as 100.0.
  const double magnitude = std::floor(std::log10(std::abs(value) * 1.0005));
  return fmt::format("{:.{}f}", value, std::clamp(2 - static_cast<int>(magnitude), 0, 9));
}

std::string format_size(Bytes bytes) {
  constexpr std::array<std::string_view, 5> kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t power = 0;
  Bytes unit = 1;
  for (; power + 1 < kUnits.size() && bytes / unit >= kKiB; ++power) unit *= kKiB;
  if (bytes % unit == 0) return fmt::format("{} {}", bytes / unit, kUnits.at(power));
  return fmt::format("{} {}", format_number(static_cast<double>(bytes) / static_cast<double>(unit)),
                     kUnits.at(power));
}

std::string format_time(double microseconds) {
  if (microseconds < 999.5) return format_number(microseconds) + " µs";
  if (microseconds < 999.5e3) return format_number(microseconds / 1e3) + " ms";
  return format_number(microseconds / 1e6) + " s";
}

std::string format_bandwidth(double gbs) { return format_number(gbs) + " GB/s"; }

std::string format_percent(double fraction) {
  // Below the lower bound there is only rounding error.
  if (fraction > 1e-9 && fraction < 0.0005) return "<0.1%";
  return fmt::format("{:.{}f}%", fraction * 100, std::abs(fraction) < 0.0995 ? 1 : 0);
}

}  // namespace commroof
