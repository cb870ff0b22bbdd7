#pragma once

#include "tuning/benchmarker.hpp"

namespace commroof::tuning {

struct AlgorithmSearchResult {
  std::vector<TunerOverride> overrides;  ///< For each size of the goal. They are not confirmed yet.
  std::vector<TuneCandidate> candidates{};
  std::optional<std::string> why_skipped{};
};

/// Finds the best algorithm, protocol and channel count for each size. A process tries many, beside NCCL's
/// own choice, so that what differs between processes cancels.
AlgorithmSearchResult search_algorithms(Benchmarker& benchmarker, const TuneTarget& target, const ProcessConfig& config, Seconds deadline);

/// Whether NCCL's log shows the pin's algorithm and protocol.
bool follows_override(const Choice& choice, const TunerOverride& forced);

}  // namespace commroof::tuning
