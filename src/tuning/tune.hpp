#pragma once

#include <functional>

#include "tuning/output_files.hpp"

namespace commroof::tuning {

struct TuneResult {
  TuneRecord record;
  std::vector<Run> runs{};
  std::vector<RecommendedVariable> environment{};
  std::string rule_file{};
  std::vector<Failure> failures{};
  bool has_wrong_results = false;  ///< If so, one of the failures describes them.
};

/// Saves the text of a rule file for a test, and returns the variables that make NCCL load it.
using InstallRules = std::function<std::vector<Variable>(const std::string&)>;

/// Searches each stage on top of the one before, measures the winners again beside the defaults, and keeps
/// what that confirms. Throws Error if the defaults fail.
TuneResult tune(Benchmarker& benchmarker, TuneTarget target, const InstallRules& install_rules);

}  // namespace commroof::tuning
