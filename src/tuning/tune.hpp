#pragma once

#include <functional>

#include "tuning/outputs.hpp"

namespace commroof::tuning {

struct Tuned {
  TuneRecord record;
  std::vector<Run> runs{};
  std::vector<Recommended> environment{};
  Strings failures{};
};

/// Saves the rules, and gives the variables that make NCCL load them.
using InstallRules = std::function<std::vector<Variable>(const std::vector<TuneRule>&)>;

/// Searches each lever on top of the one before, measures the winners again beside the defaults, and keeps
/// what that confirms. Throws Error if the defaults fail.
Tuned tune(Lab& lab, const Goal& goal, const InstallRules& install_rules);

}  // namespace commroof::tuning
