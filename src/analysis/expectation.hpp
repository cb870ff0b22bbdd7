#pragma once

#include <variant>

#include "analysis/known_hardware.hpp"
#include "core/result.hpp"

namespace commroof::analysis {

/// A share of the healthy figure from which a peak is normal.
inline constexpr double kNormalShare = 0.8;

/// The peak busbw of a healthy system like the run's.
struct Expectation {
  double busbw_gbs = 0;
  std::string source{};
  /// A peak under this share is a fault. It is below kNormalShare where the figure is only a hint.
  double fault_share = kNormalShare;
};

/// Why there is no expectation.
struct MissingFact {
  std::string fact{};
  std::optional<std::string> remedy{};
};

bool can_use_nvls(const Run& run, const LinkBudget& budget);

std::variant<Expectation, MissingFact> expect(const Result& result, const Run& run);

}  // namespace commroof::analysis
