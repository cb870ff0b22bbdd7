#pragma once

#include "result/result.hpp"

namespace commroof::analysis {

inline constexpr std::string_view kTopFolder = "./";

/// What sets a run apart from the others.
struct Factors {
  /// The runs that were made together: those of one file, or of the one-run files in one folder. Empty if
  /// there is only one family.
  std::string family{};
  /// Ranks, launch mode, labels and so on. The key `file` holds what only the name of its file tells.
  std::vector<Label> values{};

  [[nodiscard]] std::string value(std::string_view key) const;
};

/// One for each run.
std::vector<Factors> factors_of(const Result& result);

/// Describes for each run how it differs from the others. The key `except` is not mentioned.
std::vector<std::string> distinguish(const std::vector<const Factors*>& all, std::string_view except = "");

}  // namespace commroof::analysis
