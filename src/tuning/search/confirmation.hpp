#pragma once

#include "tuning/search/config_changes.hpp"
#include "tuning/search/interleaved_rounds.hpp"
#include "tuning/tune.hpp"

namespace commroof::tuning {

/// The proposal holds the winners of the search, none of which is confirmed yet.
struct Proposal {
  TrialResults defaults_trace{};
  Seconds trace_time{};
  std::vector<ConfigChange> environment{};
  std::vector<TunerOverride> overrides{};  ///< There is one for each size, or none at all.
  std::vector<ConfigChange> application{};
  std::vector<ConfigChange> conditional{};  ///< They need a condition that the user has not stated.
};

/// Measures the proposal again, and keeps each variable and each rule only if it shows a gain of its own.
void confirm(Benchmarker& benchmarker, const TuneTarget& target, const Proposal& proposal,
             const InstallRules& install_rules, TuneResult& tuned);

}  // namespace commroof::tuning
