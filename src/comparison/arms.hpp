#pragma once

// Comparisons between the arms of one study.

#include "diagnosis/finding.hpp"

namespace commroof::comparison {

/// Leaves only the runs of that arm, and its failures. Throws InputError if it has no run.
void keep_only_arm(Result& result, const std::string& arm);

struct ArmPair {
  std::string baseline;
  std::string candidate;
  bool operator==(const ArmPair&) const = default;
};

/// Applies the gate of `compare` to each pair, and gives a finding for each. A pair is left out if neither of
/// its arms was measured.
diagnosis::Findings gate_arms(const Result& study, const std::vector<ArmPair>& pairs, double allowed);

}  // namespace commroof::comparison
