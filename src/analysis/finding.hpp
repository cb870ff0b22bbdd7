#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/result.hpp"

namespace commroof::analysis {

enum class Level : std::uint8_t { info, warning, error };
constexpr std::array<std::string_view, 3> names_of(Level /*tag*/) { return {"info", "warning", "error"}; }

struct Finding {
  std::string id{};
  Level level = Level::info;
  std::string message{};
  std::optional<std::string> remedy{};
};

using Findings = std::vector<Finding>;

/// Gravest first.
Findings diagnose(const Result& result);

}  // namespace commroof::analysis
