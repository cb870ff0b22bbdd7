#pragma once

#include "tuning/search/config_changes.hpp"
#include "tuning/search/interleaved_rounds.hpp"
#include "tuning/tune.hpp"

namespace commroof::tuning {

/// What the search thinks is faster.
struct Proposal {
  TrialResults defaults{};  ///< A trace.
  Seconds trace_time{};
  std::vector<ConfigChange> environment{};
  std::vector<TunerOverride> overrides{};  ///< For each size, or none.
  std::vector<ConfigChange> application{};
  std::vector<ConfigChange> conditional{};  ///< Not searched, since the user has not stated their conditions.
};

/// Measures the proposal anew, and fills in what holds. Each variable and each rule must earn its place by
/// itself.
void confirm(Benchmarker& benchmarker, const TuneTarget& target, const Proposal& proposal, const InstallRules& install_rules,
             TuneResult& tuned);

}  // namespace commroof::tuning
