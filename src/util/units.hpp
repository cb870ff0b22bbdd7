#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace commroof {

using Bytes = std::uint64_t;
inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = kKiB * kKiB;
inline constexpr Bytes kGiB = kKiB * kMiB;

/// A GB is 10^9 bytes, as in nccl-tests.
inline double bandwidth_gbs(Bytes bytes, double time_us) {
  return time_us > 0 ? static_cast<double>(bytes) / time_us / 1e3 : 0;
}

/// Accepts "8", "64K" and "1.5GiB". As in nccl-tests, K, M and G are powers of 1024.
std::optional<Bytes> parse_size(std::string_view text);

/// Prints at least three significant digits, and no exponent.
std::string format_number(double value);
std::string format_size(Bytes bytes);
std::string format_time(double microseconds);
std::string format_bandwidth(double gbs);
std::string format_percent(double fraction);

}  // namespace commroof
