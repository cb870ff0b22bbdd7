#pragma once

#include <variant>

#include "hardware/links.hpp"
#include "result/result.hpp"

namespace commroof::analysis {

/// A peak is normal from this share of the healthy figure on.
inline constexpr double kNormalShare = 0.8;

/// The peak busbw of a healthy system like the run's.
struct Expectation {
  double busbw_gbs = 0;
  std::string source{};
  /// A peak under this share is a fault. It is below kNormalShare where the figure is only a hint.
  double fault_share = kNormalShare;
  std::optional<double> without_nvls_gbs{};  ///< This is set if the figure is one with NVLS.
};

/// Why there is no expectation.
struct MissingFact {
  std::string reason{};  ///< This completes a sentence after "because".
  std::optional<std::string> remedy{};
};

/// Gives the GB/s that NCCL's search for rings found, unless that is the placeholder of a failed search.
const Clue* ring_search_figure(const Run& run);

bool can_use_nvls(const Result& result, const Run& run, const hardware::LinkBudget& budget);

std::variant<Expectation, MissingFact> expect(const Result& result, const Run& run);

}  // namespace commroof::analysis
