#pragma once

#include "comparison/change.hpp"
#include "util/text.hpp"

namespace commroof::comparison {

enum class ServingMetric : std::uint8_t { tok_s, tpot_ms, latency_ms, ttft_ms, first_text_ms };
constexpr std::array<std::string_view, 5> names_of(ServingMetric /*tag*/) {
  return {"tok_s", "tpot_ms", "latency_ms", "ttft_ms", "first_text_ms"};
}
/// "throughput", "TPOT".
std::string_view describe_metric(ServingMetric metric);

/// One metric at one load level on both sides. The unit of evidence is a repeat without a failed request.
struct LevelComparison {
  std::string load{};  ///< "concurrency 8".
  ServingMetric metric = ServingMetric::tok_s;
  bool is_mean = false;  ///< Whether a time is the requests' mean rather than their median.
  int a_repeats = 0;
  int b_repeats = 0;
  double a = 0;  ///< The median, in the metric's unit.
  double b = 0;
  TimeChange change{};  ///< It is a change in time, also for throughput.
};

struct ServingComparison {
  Direction verdict = Direction::unknown_noise;
  /// Each level's throughput, or its latency if a fixed request rate dictates the throughput.
  std::vector<LevelComparison> levels{};
  std::optional<TimeChange> overall{};       ///< Of `levels`, if there are several.
  std::vector<LevelComparison> latencies{};  ///< Each load's TTFT, and then each load's TPOT.
  Strings remarks{};
  Strings defects_of_b{};
};

/// Throws InputError if the sides have no load in common.
ServingComparison compare_serving(const Result& a, const Result& b);

}  // namespace commroof::comparison
