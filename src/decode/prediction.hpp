#pragma once

// What a deployment does under a load: whether it starts, what it holds, and how fast it is.

#include "decode/calibration.hpp"
#include "decode/capacity.hpp"
#include "decode/comm_prices.hpp"
#include "decode/engine_support.hpp"

namespace commroof::decode {

struct BandedTime {
  double ms;
  double low_ms;
  double high_ms;
};

struct Prediction {
  TpotParts parts;
  BandedTime tpot;
  BandedTime ttft;  ///< This includes the wait of the requests beyond the running batch.
  double tok_s;     ///< These are the output tokens of the whole deployment.
  PricedCollectives step_collectives;
  PricedCollectives prefill_collectives;  ///< These are of one chunk of a prompt.
  std::vector<Gap> gaps;

  [[nodiscard]] double comm_share() const { return parts.comm_ms() / tpot.ms; }
};

struct Forecast {
  Split split{};
  DecodeWorkload workload{};
  std::optional<EngineRefusal> refusal{};
  // These need a GPU and the model's architecture.
  std::optional<MemoryUse> memory{};
  int running_batch = 0;
  std::optional<Prediction> prediction{};  ///< It is made even if the model does not fit, or is refused.

  [[nodiscard]] int batch() const { return workload.batch; }
  [[nodiscard]] int running_in_replica() const { return divide_rounding_up(running_batch, split.replicas()); }
  [[nodiscard]] bool weights_fit() const { return !memory || memory->max_requests > 0; }
  [[nodiscard]] bool batch_fits() const { return !memory || memory->max_requests >= batch(); }
  [[nodiscard]] bool can_run() const { return !refusal && weights_fit(); }
  [[nodiscard]] bool has_queue() const { return running_batch < batch(); }
  /// Whether the chunks of prefill admit fewer requests than the KV cache would hold.
  [[nodiscard]] bool waits_for_prefill() const {
    return memory && running_batch < std::min(batch(), memory->max_requests);
  }
  [[nodiscard]] double tok_s_per_gpu() const { return prediction.value().tok_s / split.gpus(); }
};

/// The workload's batch counts the requests of the whole deployment. The result points into the prices.
Forecast forecast_of(CommPrices& prices, const Split& split, const DecodeWorkload& workload);

/// What the fit needs of a forecast that has a prediction, so that it can try other constants.
ReplicaLoad replica_load_of(const ServingSetup& setup, const Forecast& forecast);

}  // namespace commroof::decode
