#pragma once

#include <variant>

#include "hardware/known_hardware.hpp"
#include "result/result.hpp"

namespace commroof::analysis {

/// A share of the healthy figure from which a peak is normal.
inline constexpr double kNormalShare = 0.8;

/// The peak busbw of a healthy system like the run's.
struct Expectation {
  double busbw_gbs = 0;
  std::string source{};
  /// A peak under this share is a fault. It is below kNormalShare where the figure is only a hint.
  double fault_share = kNormalShare;
  std::optional<double> without_nvls_gbs{};  ///< If the figure is one with NVLS.
};

/// Why there is no expectation.
struct MissingFact {
  std::string reason{};  ///< Follows the word "because".
  std::optional<std::string> remedy{};
};

/// The figure of NCCL's search for rings, in GB/s, unless it is the placeholder of a search that failed.
const Clue* ring_search_figure(const Run& run);

bool can_use_nvls(const Result& result, const Run& run, const hardware::LinkBudget& budget);

std::variant<Expectation, MissingFact> expect(const Result& result, const Run& run);

}  // namespace commroof::analysis
