#include "decode/prediction.hpp"

namespace commroof::decode {
namespace {

int first_chunk_tokens(const Deployment& deployment, const DecodeWorkload& workload) {
  return std::min(workload.input_tokens, prefill_chunk_tokens(deployment));
}

CommTimes comm_times_of(const Prediction& priced, double chunks) {
  CommTimes times;
  for (const auto& [what, timing] : priced.step_collectives) {
    times.fixed_us += what.count * timing.fixed_us;
    times.bytes_us += what.count * (timing.time_us - timing.fixed_us);
  }
  for (const PricedCollective& one : priced.prefill_collectives) {
    // An all-gather brings every prompt to every GPU, whereas an all-to-all loads the sender's links.
    const bool is_across = one.what.group == CommGroup::ep && one.what.collective != Collective::alltoall;
    (is_across ? times.prompt_across_groups_us : times.prompt_in_group_us) += chunks * one.total_us();
  }
  return times;
}

BandedTime with_band(double ms, const ErrorBand& band) { return {ms, ms * band.low, ms * band.high}; }

void add_times(const ServingSetup& setup, Forecast& forecast) {
  const Calibration& fitted = calibration();
  const ReplicaLoad load = replica_load_of(setup, forecast);
  Prediction& prediction = forecast.prediction.value();
  prediction.gaps = gaps_of(setup, forecast.split, load.workload);
  prediction.parts = tpot_of(load, fitted.constants);
  const bool experts = has_experts(setup.model);
  const double tpot_ms = prediction.parts.total_ms();
  const double share_alone = tpot_alone_ms(load, fitted.constants) / tpot_ms;
  prediction.tpot =
      with_band(tpot_ms, fitted.bands.of_tpot(experts, load.workload, prediction.gaps, share_alone));

  const PrefillTime prefill = prefill_of(load, fitted.constants);
  const double outputs = forecast.workload.output_tokens;
  const double request_ms = prefill.own_ms + (outputs * prediction.tpot.ms);
  prediction.tok_s = 1e3 * forecast.running_batch * outputs / request_ms;
  // By Little's law, the wait is to a request's time as the waiting requests are to the running ones.
  const double queue_ms = request_ms * (forecast.batch() - forecast.running_batch) / forecast.running_batch;
  std::vector<Gap> ttft_gaps = prediction.gaps;
  ttft_gaps.push_back(Gap::ttft);
  prediction.ttft = with_band(queue_ms + prefill.waiting_ms + prefill.own_ms,
                              fitted.bands.at(experts, load.workload, ttft_gaps));
}

}  // namespace

ReplicaLoad replica_load_of(const ServingSetup& setup, const Forecast& forecast) {
  const Deployment deployment = setup.deployed(forecast.split);
  DecodeWorkload workload = forecast.workload;
  workload.batch = forecast.running_in_replica();
  const double chunks = static_cast<double>(workload.input_tokens) / first_chunk_tokens(deployment, workload);
  return {deployment, workload, work_of(setup.model, deployment, workload),
          comm_times_of(forecast.prediction.value(), chunks)};
}

Forecast forecast_of(CommPrices& prices, const Split& split, const DecodeWorkload& workload) {
  const ServingSetup& setup = prices.setup();
  const Deployment deployment = setup.deployed(split);
  Forecast forecast{.split = split, .workload = workload, .running_batch = workload.batch};
  if (setup.model.architecture) forecast.refusal = engine_refusal(setup.model, deployment);
  if (!setup.can_predict()) return forecast;
  forecast.memory = memory_of(work_of(setup.model, deployment, workload), deployment, workload);
  forecast.running_batch = running_batch(*forecast.memory, deployment, workload);
  auto step = prices.price_decode(decode_collectives(setup, split, forecast.running_in_replica()));
  auto prefill =
      prices.price_prefill(prefill_collectives(setup, split, first_chunk_tokens(deployment, workload)));
  if (!step || !prefill) return forecast;
  Prediction& prediction = forecast.prediction.emplace();
  prediction.step_collectives = std::move(*step);
  prediction.prefill_collectives = std::move(*prefill);
  add_times(setup, forecast);
  return forecast;
}

}  // namespace commroof::decode
