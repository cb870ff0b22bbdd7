#pragma once

// Two files carry the result of a search into an application: nccl.env and the rule file.

#include "tuning/benchmarker.hpp"

namespace commroof::tuning {

/// Each override covers the sizes within a factor of √2 of its own, but none outside the measured range.
std::vector<TuneRule> rules_of(const std::vector<Trial>& sizes, const std::vector<TunerOverride>& overrides);

std::string render_rules(const std::vector<TuneRule>& rules, int ranks, int nodes);

struct RecommendedVariable {
  Variable variable;
  std::string condition{};
};

/// Writes a file for a shell to source. Conditional settings that would help appear only as comments.
std::string render_environment(const std::vector<RecommendedVariable>& settings,
                               const std::vector<ConditionalGain>& conditional = {});

}  // namespace commroof::tuning
