#pragma once

#include "diagnosis/finding.hpp"

namespace commroof::diagnosis {

struct Verdict {
  enum class Kind : std::uint8_t { normal, problem, unknown };
  Kind kind;
  std::string text;
};
constexpr std::array<std::string_view, 3> names_of(Verdict::Kind /*tag*/) {
  return {"normal", "problem", "unknown"};
}

Verdict verdict_of(const Findings& findings);

}  // namespace commroof::diagnosis
