#pragma once

#include <functional>

#include "tuning/outputs.hpp"

namespace commroof::tuning {

struct Tuned {
  TuneRecord record;
  std::vector<Run> runs{};
  std::vector<Recommended> environment{};
  std::string rule_file{};
  std::vector<Failure> failures{};
  bool has_wrong_results = false;  ///< They are among the failures.
};

/// Saves the text of a rule file for a trial, and gives the variables that make NCCL load it.
using InstallRules = std::function<std::vector<Variable>(const std::string&)>;

/// Searches each lever on top of the one before, measures the winners again beside the defaults, and keeps
/// what that confirms. Throws Error if the defaults fail.
Tuned tune(Lab& lab, Goal goal, const InstallRules& install_rules);

}  // namespace commroof::tuning
