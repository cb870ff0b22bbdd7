#pragma once

// The process-wide changes that are worth trying.

#include "tuning/benchmarker.hpp"

namespace commroof::tuning {

struct ConfigChange {
  std::string family{};  ///< Knobs of one family exclude each other.
  std::string name{};
  std::vector<Variable> environment{};
  std::optional<Launch> launch{};
  std::optional<Registration> registration{};
  std::string condition{};  ///< Under which it is safe, or what it costs.

  [[nodiscard]] ProcessConfig applied_to(ProcessConfig config) const;
};

/// The likeliest first. `defaults` is a trace of the goal's sizes, by which those that cannot matter are left
/// out.
std::vector<ConfigChange> environment_changes(const TuneTarget& target, const std::vector<Point>& defaults);
std::vector<ConfigChange> application_changes(const TuneTarget& target);

/// The most channels that ranks on one GPU may have each, so that all their kernels fit on it.
int max_channels(const TuneTarget& target);

}  // namespace commroof::tuning
