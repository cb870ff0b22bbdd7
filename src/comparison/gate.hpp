#pragma once

// Whether the data support that B is at most so much slower than A.

#include "comparison/comparison.hpp"
#include "comparison/serving_comparison.hpp"

namespace commroof::comparison {

struct RegressionGate {
  enum class Outcome : std::uint8_t { passed, undecided, failed };

  double allowed = 0;
  Outcome outcome = Outcome::passed;
  Strings failures{};  ///< Why it did not pass.
  /// How many runs per side would decide an undecided gate, if they are as noisy as these.
  std::optional<int> runs_needed{};
  Strings hosts{};  ///< Those that fail it, sorted.
  /// No range of sizes and no level got slower by more, each with 95% confidence. Unset if the noise of one
  /// is unknown.
  std::optional<double> upper_bound = 0;

  void fail(std::string reason);
  void leave_undecided(std::string reason, int runs);
  /// Takes over the reasons of another gate, for inputs that hold both sweeps and serving results.
  void add(const RegressionGate& other);
};
constexpr std::array<std::string_view, 3> names_of(RegressionGate::Outcome /*tag*/) {
  return {"passed", "undecided", "failed"};
}

RegressionGate apply_gate(const SweepComparison& comparison, double allowed);
RegressionGate apply_gate(const ServingComparison& comparison, double allowed);

}  // namespace commroof::comparison
