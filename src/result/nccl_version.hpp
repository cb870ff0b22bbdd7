#pragma once

#include <compare>

#include "util/text.hpp"

namespace commroof {

struct NcclVersion {
  int release;
  int feature;
  int patch;

  /// As from ncclGetVersion, whose scheme changed with 2.9.
  static constexpr NcclVersion from_code(int code) {
    const int scale = code < 10000 ? 1000 : 10000;
    return {code / scale, code % scale / 100, code % 100};
  }

  [[nodiscard]] constexpr int code() const {
    return (release * (release <= 2 && feature < 9 ? 1000 : 10000)) + (feature * 100) + patch;
  }

  [[nodiscard]] std::string text() const { return fmt::format("{}.{}.{}", release, feature, patch); }
  auto operator<=>(const NcclVersion&) const = default;
};

}  // namespace commroof
