#pragma once

#include "tuning/search/config_changes.hpp"

namespace commroof::tuning {

/// Times the changes against a control in shuffled rounds of fresh processes, and prunes the slow ones after
/// each round. A clear winner joins the control, and the others compete again on top of it. Returns the
/// winners, and records every candidate under the record's last step.
std::vector<ConfigChange> search_configs(Benchmarker& benchmarker, const TuneTarget& target,
                                         const ProcessConfig& start, const std::vector<ConfigChange>& changes,
                                         Seconds deadline, TuneRecord& record);

}  // namespace commroof::tuning
