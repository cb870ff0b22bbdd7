#pragma once

#include "tuning/lab.hpp"

namespace commroof::tuning {

struct PinOutcome {
  std::vector<TunerOverride> pins;  ///< For each size of the goal. They are not confirmed yet.
  std::vector<TuneCandidate> candidates{};
  std::optional<std::string> why_skipped{};
};

/// Finds the best algorithm, protocol and channel count for each size. A process tries many, beside NCCL's
/// own choice, so that what differs between processes cancels.
PinOutcome search_pins(Lab& lab, const Goal& goal, const Setup& setup, Seconds deadline);

/// Whether NCCL's log shows the pin's algorithm and protocol.
bool follows_pin(const Choice& choice, const TunerOverride& pin);

}  // namespace commroof::tuning
