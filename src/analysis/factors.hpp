#pragma once

#include "result/result.hpp"

namespace commroof::analysis {

inline constexpr std::string_view kTopFolder = "./";

/// What sets a run apart from the others.
struct Factors {
  /// The runs that were made together: those of one file, or of the one-run files in one folder. Empty if
  /// there is only one family.
  std::string family{};
  std::vector<Label>
      values{};  ///< Ranks, launch, labels and so on; `file` is what only its file's name tells.

  [[nodiscard]] std::string value(std::string_view key) const;
};

/// One for each run.
std::vector<Factors> factors_of(const Result& result);

/// For each, the values in which it differs from the others, in words, but for the key `except`.
std::vector<std::string> distinguish(const std::vector<const Factors*>& all, std::string_view except = "");

}  // namespace commroof::analysis
