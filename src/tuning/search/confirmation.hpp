#pragma once

#include "tuning/search/knobs.hpp"
#include "tuning/search/rounds.hpp"
#include "tuning/tune.hpp"

namespace commroof::tuning {

/// What the search thinks is faster.
struct Proposal {
  Reading defaults{};  ///< A trace.
  Seconds trace_time{};
  std::vector<Knob> environment{};
  std::vector<TunerOverride> pins{};  ///< For each size, or none.
  std::vector<Knob> application{};
  std::vector<Knob> conditional{};  ///< Not searched, since the user has not stated their conditions.
};

/// Measures the proposal anew, and fills in what holds. Each variable and each rule must earn its place by
/// itself.
void confirm(Lab& lab, const Goal& goal, const Proposal& proposal, const InstallRules& install_rules,
             Tuned& tuned);

}  // namespace commroof::tuning
