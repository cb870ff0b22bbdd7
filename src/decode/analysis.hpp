#pragma once

// What communication costs a model, with one row for each split and workload.

#include <algorithm>

#include "decode/fusion.hpp"
#include "decode/prediction.hpp"

namespace commroof::decode {

/// A workload, with what was observed of it.
struct ServingCase {
  DecodeWorkload workload{};
  std::optional<double> observed_tpot_ms{};
  bool is_from_throughput = false;  ///< The TPOT was worked out as the batch over the total tokens/s.
  // Only a case from a serving result has the other members.
  std::optional<std::string> origin{};
  std::optional<std::string> served_model{};
  int queued = 0;               ///< These requests were sent beyond the batch, and waited in the server.
  bool may_be_prefill = false;  ///< No lower concurrency shows how much of that wait is their own prefill.
};

struct DecodeQuery {
  ServingSetup setup{};
  std::vector<Split> splits{};  ///< Those that are not TP alone need a setup that can predict.
  std::vector<ServingCase> cases{};
  std::vector<Run> replays{};
};

/// The speed of one request if a token's all-reduces were all that took time.
struct Ceiling {
  CollectiveTime timing;
  double comm_ms;

  [[nodiscard]] double tok_s() const { return 1e3 / comm_ms; }
};
std::optional<Ceiling> ceiling_of(const std::optional<CollectiveTime>& timing, int collectives);

enum class CommLimit : std::uint8_t { latency, bandwidth };
constexpr std::array<std::string_view, 2> names_of(CommLimit /*tag*/) { return {"latency", "bandwidth"}; }

/// The time per token that communication is set against.
enum class CostBaseline : std::uint8_t { observed, predicted, ceiling };
constexpr std::array<std::string_view, 3> names_of(CostBaseline /*tag*/) {
  return {"observed", "predicted", "ceiling"};
}

struct WhatIf {
  enum class Kind : std::uint8_t {
    eager,
    fastest_known,
    own_kernel,
    fused_kernel,
    half_latency,
    twice_bandwidth,
    no_comm
  };
  Kind kind;
  double gain;  ///< 0.1 means 10% more tokens/s.
  const LatencyCurve* curve = nullptr;
};
constexpr std::array<std::string_view, 7> names_of(WhatIf::Kind /*tag*/) {
  return {"eager", "fastest_known", "own_kernel", "fused_kernel", "half_latency", "twice_bandwidth", "free"};
}

/// The cost of the collectives that the engine runs.
struct CommCost {
  PricedCollectives collectives{};
  std::optional<Ceiling> all_reduces{};
  CostBaseline baseline = CostBaseline::ceiling;
  double baseline_ms = 0;
  std::optional<CommLimit> limit{};  ///< A single time from --latency-us cannot show it.
  std::optional<double> link_utilization{};
  std::optional<double> share{};  ///< It is empty unless the baseline is longer than the collectives.
  std::vector<WhatIf> what_ifs{};

  [[nodiscard]] std::optional<double> gain_with(WhatIf::Kind kind) const {
    const auto found = std::ranges::find(what_ifs, kind, &WhatIf::kind);
    return found == what_ifs.end() ? std::nullopt : std::optional(found->gain);
  }
};

/// What the busiest GPU sends in one decode step.
struct StepTraffic {
  int collectives;
  double sent_bytes;
  double comm_ms;
  TimeBasis basis;
};

struct ReplayTime {
  Launch launch;
  double token_ms;
  std::optional<double> low_ms;
  std::optional<double> high_ms;
  std::optional<double> ceiling_ms;
};

struct DecodeRow : Forecast {
  ServingCase serving{};
  Bytes message_bytes = 0;
  int collectives = 0;
  std::optional<Ceiling> ceiling{};  ///< This is the one under CUDA graphs, if that is known.
  std::optional<Ceiling> eager{};
  std::optional<Ceiling> graph{};
  std::optional<Ceiling> own_kernel{};  ///< It needs the same ranks, medium and launch as `ceiling`.
  std::optional<Fusion> fusion{};
  std::optional<CommCost> cost{};
  // Only a model with experts has these two.
  std::optional<StepTraffic> tensor_parallel{};
  std::optional<StepTraffic> expert_parallel{};
  std::vector<ReplayTime> replays{};

  [[nodiscard]] bool needs_ep() const {
    return refusal && refusal->cause == EngineRefusal::Cause::expert_blocks;
  }
  /// Figures of a deployment that cannot start would only mislead, unless the user has seen it run.
  [[nodiscard]] bool is_worth_showing() const { return can_run() || serving.observed_tpot_ms; }
};

/// The best rows for one workload, among those whose whole batch fits.
struct TpAdvice {
  const DecodeRow* lowest_tpot;
  const DecodeRow* most_tok_s_per_gpu;
  std::optional<int> tp_nearly_as_fast{};  ///< This is the smallest TP size within 5% of the lowest TPOT.
};

/// It points into itself and into the query, so it cannot be copied, and the query must outlive it.
struct DecodeAnalysis {
  explicit DecodeAnalysis(const DecodeQuery& asked);
  DecodeAnalysis(const DecodeAnalysis&) = delete;
  DecodeAnalysis& operator=(const DecodeAnalysis&) = delete;

  const DecodeQuery& query;
  CommPrices prices;
  LatencyCurves all_published;
  std::vector<DecodeRow> rows;
  std::vector<TpAdvice> advice;
};

}  // namespace commroof::decode
