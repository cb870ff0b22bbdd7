#pragma once

#include <cstdint>
#include <string_view>

namespace commroof {

/// NCCL prints its errors and its passing remarks at the same level, WARN.
enum class WarningSeverity : std::uint8_t { harmless, unknown, error };

WarningSeverity severity_of_warning(std::string_view message);

}  // namespace commroof
