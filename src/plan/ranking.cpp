#include "plan/ranking.hpp"

#include "plan/candidates.hpp"

namespace commroof::plan {
namespace {

using decode::Forecast;

double low_tok_s(const decode::Prediction& prediction) {
  return prediction.tok_s * prediction.tpot.ms / prediction.tpot.high_ms;
}
double high_tok_s(const decode::Prediction& prediction) {
  return prediction.tok_s * prediction.tpot.ms / prediction.tpot.low_ms;
}

/// Running all requests comes first, then nearness to the targets, and then throughput.
std::tuple<bool, double, double> sort_key_of(const Forecast& plan, const Goal& goal) {
  const decode::Prediction& prediction = plan.prediction.value();
  const bool queues = plan.has_queue();
  return {queues, queues ? 1 : std::max(goal.share_of_target(prediction), 1.0), -low_tok_s(prediction)};
}

}  // namespace

double Goal::share_of_target(const decode::Prediction& prediction) const {
  return std::max(tpot_ms ? prediction.tpot.ms / *tpot_ms : 0, ttft_ms ? prediction.ttft.ms / *ttft_ms : 0);
}

bool Goal::is_met_by(const Forecast& forecast) const {
  return forecast.can_run() && forecast.prediction && !forecast.has_queue() &&
         share_of_target(*forecast.prediction) <= 1;
}

int max_concurrency(decode::CommPrices& prices, const decode::Split& split, const Goal& goal) {
  // Engines run no more requests in an attention group unless they are told to.
  constexpr int kMaxInGroup = 1024;
  int met = 0;
  int missed = std::min(kMaxInGroup * split.dp, kMaxConcurrency) + 1;
  while (missed - met > 1) {
    const int middle = met == 0 ? 1 : std::min(4 * met, (met + missed) / 2);
    (goal.is_met_by(forecast_of(prices, split, goal.workload(middle))) ? met : missed) = middle;
  }
  return met;
}

Ranking rank_plans(decode::CommPrices& prices, int gpus, const Goal& goal) {
  Ranking ranking{gpus};
  for (decode::Split split : candidate_splits(prices.setup(), gpus)) {
    const int requests =
        goal.concurrency ? *goal.concurrency : std::max(max_concurrency(prices, split, goal), 1);
    // A replica without a request would only idle.
    split.dp = std::min(split.dp, requests * split.attention_groups());
    Forecast forecast = forecast_of(prices, split, goal.workload(requests));
    if (!forecast.can_run()) {
      ranking.rejected.push_back(std::move(forecast));
    } else if (forecast.prediction) {
      ranking.plans.push_back(std::move(forecast));
    }
  }
  std::ranges::stable_sort(ranking.plans, {}, [&](const Forecast& plan) { return sort_key_of(plan, goal); });
  return ranking;
}

bool are_close(const decode::Prediction& one, const decode::Prediction& other) {
  return low_tok_s(one) <= high_tok_s(other) && low_tok_s(other) <= high_tok_s(one);
}

}  // namespace commroof::plan
