#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace commroof {

/// One test of `commroof selftest`.
struct SelfTest {
  enum class Status : std::uint8_t { passed, failed, skipped };

  std::string name{};
  Status status = Status::passed;
  double seconds = 0;
  std::optional<std::string> remark{};  ///< Why it failed, or why it was skipped.
};
constexpr std::array<std::string_view, 3> names_of(SelfTest::Status /*tag*/) {
  return {"passed", "failed", "skipped"};
}

}  // namespace commroof
