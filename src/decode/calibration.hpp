#pragma once

// What the fit to public measurements gave, and how far a prediction may be from the truth.

#include <span>

#include "decode/expert_exchange.hpp"
#include "decode/serving_setup.hpp"
#include "decode/step_time.hpp"

namespace commroof::decode {

/// The band is meant to hold this share of measurements.
inline constexpr double kBandCoverage = 0.9;

/// Measured over predicted TPOT.
struct ErrorBand {
  double low;
  double high;
};

/// A kind of deployment of which there were measurements.
struct MeasuredKind {
  std::string_view system;
  Engine engine;
  Precision weights;
  bool has_experts;
  bool has_dp_attention;

  auto operator<=>(const MeasuredKind&) const = default;
};

/// A way in which a deployment is unlike all that were measured.
enum class Gap : std::uint8_t {
  gpu,
  kernels,
  dp_attention,
  pipeline,
  many_gpus,
  long_requests,
  large_batch,
  ttft
};
constexpr std::array<std::string_view, 8> names_of(Gap /*tag*/) {
  return {"gpu", "kernels", "dp_attention", "pipeline", "many_gpus", "long_requests", "large_batch", "ttft"};
}

/// With such prompts prefill is most of TPOT, which then depends on the scheduler and on prefix caching.
constexpr bool has_long_prompts(const DecodeWorkload& workload) {
  return workload.batch > 1 && workload.input_tokens / 10 >= workload.output_tokens;
}

struct ErrorBands {
  ErrorBand dense;
  ErrorBand with_experts;
  ErrorBand long_prompts;  ///< Where it applies and is wider, it replaces the edges of the other two.

  [[nodiscard]] ErrorBand at(bool has_experts, const DecodeWorkload& workload,
                             const std::vector<Gap>& gaps) const;
  /// As `at`, but no load is faster than a request on its own, which takes this share of the load's TPOT.
  [[nodiscard]] ErrorBand of_tpot(bool has_experts, const DecodeWorkload& workload,
                                  const std::vector<Gap>& gaps, double share_alone) const;
};

struct Calibration {
  FittedConstants constants;
  ExchangeConstants exchange;
  ErrorBands bands;
  std::span<const MeasuredKind> kinds;
};

/// The fit that is built into the program.
const Calibration& calibration();

/// The workload is that of one replica.
std::vector<Gap> gaps_of(const ServingSetup& setup, const Split& split, const DecodeWorkload& workload,
                         std::span<const MeasuredKind> kinds = calibration().kinds);

}  // namespace commroof::decode
