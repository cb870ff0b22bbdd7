#pragma once

// These are the candidates of the environment and application stages, which each need their own processes.

#include "tuning/benchmarker.hpp"

namespace commroof::tuning {

struct ConfigChange {
  std::string group{};  ///< At most one change of a group is chosen.
  std::string name{};
  std::vector<Variable> environment{};
  std::optional<Launch> launch{};
  std::optional<Registration> registration{};
  std::string condition{};  ///< It says when the change is safe, or what it costs.

  [[nodiscard]] ProcessConfig applied_to(const ProcessConfig& base) const;
};

/// Lists the most promising first, and leaves out those that cannot matter to the traced `defaults`.
std::vector<ConfigChange> environment_changes(const TuneTarget& target, const std::vector<Point>& defaults);
std::vector<ConfigChange> application_changes(const TuneTarget& target);

/// Ranks that share a GPU get fewer channels, so that all their kernels fit on it at once.
int max_channels(const TuneTarget& target);

}  // namespace commroof::tuning
