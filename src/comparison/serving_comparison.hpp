#pragma once

#include "comparison/change.hpp"
#include "util/text.hpp"

namespace commroof::comparison {

enum class Measure : std::uint8_t { tok_s, tpot_ms, latency_ms, ttft_ms, first_text_ms };
constexpr std::array<std::string_view, 5> names_of(Measure /*tag*/) {
  return {"tok_s", "tpot_ms", "latency_ms", "ttft_ms", "first_text_ms"};
}
/// "throughput", "TPOT".
std::string_view describe_measure(Measure measure);

/// One figure of one load on both sides. The unit of evidence is a repeat without a failed request.
struct LevelComparison {
  std::string load{};
  std::string load_in_prose{};  ///< "concurrency 8".
  Measure measure = Measure::tok_s;
  bool is_mean = false;  ///< Of a time over the requests, and not their median.
  int a_repeats = 0;
  int b_repeats = 0;
  double a = 0;  ///< The median, in the measure's unit.
  double b = 0;
  TimeChange change{};  ///< In time, whatever the measure.
};

struct ServingComparison {
  Direction verdict = Direction::unknown_noise;
  /// Each load by its throughput. Requests sent by the clock set that themselves, so such a load goes by its
  /// latency.
  std::vector<LevelComparison> levels{};
  std::optional<TimeChange> overall{};       ///< Of `levels`, if there are several.
  std::vector<LevelComparison> latencies{};  ///< Each load's TTFT, and then each load's TPOT.
  Strings remarks{};
  Strings defects_of_b{};
  std::uint64_t failed_in_b = 0;  ///< Requests.
};

/// Throws InputError if the sides have no load in common.
ServingComparison compare_serving(const Result& a, const Result& b);

}  // namespace commroof::comparison
