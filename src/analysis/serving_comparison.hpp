#pragma once

#include "analysis/change.hpp"
#include "core/text.hpp"

namespace commroof::analysis {

/// Requests sent by the clock set the throughput themselves, so such a load is judged by its times.
enum class Measure : std::uint8_t { tok_s, tpot_ms, latency_ms };
constexpr std::array<std::string_view, 3> names_of(Measure /*tag*/) {
  return {"tok_s", "tpot_ms", "latency_ms"};
}

/// One load on both sides. The unit of evidence is a repeat without a failed request.
struct LevelComparison {
  std::string load{};
  Measure measure = Measure::tok_s;
  int a_repeats = 0;
  int b_repeats = 0;
  double a = 0;  ///< The median, in the measure's unit.
  double b = 0;
  Change change{};  ///< In time, whatever the measure.
};

struct ServingComparison {
  Direction verdict = Direction::unknown_noise;
  std::vector<LevelComparison> levels{};
  std::optional<Change> overall{};  ///< If there are several levels.
  Strings remarks{};
  Strings defects_of_b{};
  std::uint64_t failed_in_b = 0;  ///< Requests.
};

/// Throws InputError if the sides have no load in common.
ServingComparison compare_serving(const Result& a, const Result& b);

Strings gate_failures(const ServingComparison& comparison, double allowed);

}  // namespace commroof::analysis
