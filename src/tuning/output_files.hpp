#pragma once

// The two files that carry a search's outcome into an application.

#include "tuning/benchmarker.hpp"

namespace commroof::tuning {

/// Each pin covers the sizes around its own, up to a factor of √2, and none beyond those that were measured.
std::vector<TuneRule> rules_of(const std::vector<Trial>& sizes, const std::vector<TunerOverride>& overrides);

std::string render_rules(const std::vector<TuneRule>& rules, int ranks, int nodes);

struct RecommendedVariable {
  Variable variable;
  std::string condition{};
};

/// For a shell to source. Conditional settings that gain are there as comments.
std::string render_environment(const std::vector<RecommendedVariable>& settings,
                               const std::vector<ConditionalGain>& conditional = {});

}  // namespace commroof::tuning
