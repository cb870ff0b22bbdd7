#pragma once

#include "tuning/search/config_changes.hpp"

namespace commroof::tuning {

struct ConfigSearchResult {
  std::vector<ConfigChange> winners;  ///< Each on top of those before it. They are not confirmed yet.
  std::vector<TuneCandidate> candidates;
  std::string remark;
};

/// Runs the knobs against a control in shuffled rounds of fresh processes, and drops the hopeless ones. A
/// clear winner joins the control, and the others run again on top of it.
ConfigSearchResult search_configs(Benchmarker& benchmarker, const TuneTarget& target, TuneStage stage, const ProcessConfig& start, const std::vector<ConfigChange>& changes,
                 Seconds deadline);

}  // namespace commroof::tuning
