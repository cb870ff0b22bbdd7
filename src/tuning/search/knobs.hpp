#pragma once

// The process-wide changes that are worth trying.

#include "tuning/lab.hpp"

namespace commroof::tuning {

struct Knob {
  std::string family{};  ///< Knobs of one family exclude each other.
  std::string name{};
  std::vector<Variable> environment{};
  std::optional<Launch> launch{};
  std::optional<Registration> registration{};
  std::string condition{};  ///< Under which it is safe, or what it costs.

  [[nodiscard]] Setup applied_to(Setup setup) const;
};

/// The likeliest first. `defaults` is a trace of the goal's sizes, by which those that cannot matter are left
/// out.
std::vector<Knob> environment_knobs(const Goal& goal, const std::vector<Point>& defaults);
std::vector<Knob> application_knobs(const Goal& goal);

/// The most channels that ranks on one GPU may have each, so that all their kernels fit on it.
int most_channels(const Goal& goal);

}  // namespace commroof::tuning
