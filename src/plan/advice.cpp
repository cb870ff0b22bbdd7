#include "plan/advice.hpp"

#include <set>
#include <utility>

#include "plan/candidates.hpp"

namespace commroof::plan {
namespace {

using decode::Forecast;
using Change = Alternative::Change;

/// Where one request is too slow on so many GPUs, no larger replica is worth the search.
constexpr int kLargestUsefulReplica = 128;

std::optional<Ranking> on_fewest_gpus(decode::CommPrices& prices, const Goal& goal, int from, int to) {
  Goal of_one = goal;
  of_one.concurrency = 1;
  if (!rank_plans(prices, std::min(to, kLargestUsefulReplica), of_one).meets(of_one)) return std::nullopt;
  for (const int gpus : usual_gpu_counts(prices.setup())) {
    if (gpus < from || gpus > to) continue;
    if (Ranking ranking = rank_plans(prices, gpus, goal); ranking.meets(goal)) return ranking;
  }
  return std::nullopt;
}

Ranking ranking_for(decode::CommPrices& prices, const PlanQuery& query) {
  if (query.gpus) return rank_plans(prices, *query.gpus, query.goal);
  if (auto ranking = on_fewest_gpus(prices, query.goal, 1, kMaxGpus)) return std::move(*ranking);
  // Nothing meets the targets, so the answer shows how near any number of GPUs comes.
  return rank_plans(prices,
                    std::clamp(8 * query.goal.concurrency.value_or(1), kLargestUsefulReplica, kMaxGpus),
                    query.goal);
}

std::vector<const Forecast*> shortlist_of(const std::vector<Forecast>& plans) {
  constexpr std::size_t kLength = 5;
  enum class Kind : std::uint8_t { tp, ep, dp_attention, pipeline };
  std::set<Kind> kinds;
  std::set<const Forecast*> chosen;
  for (const Forecast& plan : plans) {
    Kind kind = plan.split.ep > 1 ? Kind::ep : Kind::tp;
    if (plan.split.has_dp_attention()) kind = Kind::dp_attention;
    if (plan.split.pp > 1) kind = Kind::pipeline;
    if (kinds.insert(kind).second) chosen.insert(&plan);
  }
  for (const Forecast& plan : plans) {
    if (chosen.size() < kLength) chosen.insert(&plan);
  }
  return {chosen.begin(), chosen.end()};
}

LoadCurve load_curve_of(decode::CommPrices& prices, const Forecast& plan, const Goal& goal) {
  const int most = max_concurrency(prices, plan.split, {{}, goal.input_tokens, goal.output_tokens});
  std::set<int> loads{most, std::min(plan.batch(), most)};
  for (int requests = plan.split.replicas(); requests < most; requests *= 2) loads.insert(requests);
  LoadCurve curve{&plan};
  for (const int requests : loads) {
    if (requests > 0) curve.points.push_back(forecast_of(prices, plan.split, goal.workload(requests)));
  }
  return curve;
}

Alternative alternative_of(Change change, const decode::ServingSetup& setup, const Ranking& ranking) {
  const Forecast& best = ranking.plans.front();
  return {change,
          ranking.gpus,
          setup.weights,
          setup.cache,
          best.batch(),
          best.split,
          best.prediction.value().tpot.ms,
          best.prediction->ttft.ms};
}

/// The smaller types, from the one that costs the least accuracy.
std::vector<std::pair<Precision, Precision>> smaller_weights_and_caches(const decode::ServingSetup& setup) {
  const auto has_16_bits = [](Precision type) { return type == Precision::bf16 || type == Precision::fp16; };
  const Precision small_cache = has_16_bits(setup.cache) ? Precision::fp8 : setup.cache;
  std::vector<std::pair<Precision, Precision>> types;
  const auto add = [&](Precision weights) {
    types.emplace_back(weights, setup.cache);
    if (small_cache != setup.cache) types.emplace_back(weights, small_cache);
  };
  if (has_16_bits(setup.weights)) add(Precision::fp8);
  if (setup.weights != Precision::fp4 && setup.weights != Precision::int4)
    add(setup.gpu.value().fp4_tflops > 0 ? Precision::fp4 : Precision::int4);
  if (small_cache != setup.cache) types.emplace(types.begin(), setup.weights, small_cache);
  return types;
}

/// Gives the plans that meet the targets with fewer requests than the goal has, from the one with the most.
Ranking with_fewer_requests(decode::CommPrices& prices, int gpus, Goal goal) {
  const int wanted = std::exchange(goal.concurrency, std::nullopt).value_or(0);
  Ranking ranking = rank_plans(prices, gpus, goal);
  std::erase_if(ranking.plans,
                [&](const Forecast& plan) { return !goal.is_met_by(plan) || plan.batch() >= wanted; });
  std::ranges::stable_sort(ranking.plans, std::greater{}, &Forecast::batch);
  return ranking;
}

std::optional<Alternative> with_smaller_types(const PlanQuery& query, int gpus, bool has_fewer_requests) {
  decode::ServingSetup setup = query.setup;
  for (const auto& [weights, cache] : smaller_weights_and_caches(query.setup)) {
    setup.weights = weights;
    setup.cache = cache;
    decode::CommPrices prices(setup);
    Ranking ranking;
    if (has_fewer_requests) {
      ranking = with_fewer_requests(prices, gpus, query.goal);
    } else {
      ranking = query.gpus ? rank_plans(prices, gpus, query.goal)
                           : on_fewest_gpus(prices, query.goal, 1, kMaxGpus).value_or(ranking);
    }
    if (ranking.meets(query.goal))
      return alternative_of(weights == query.setup.weights ? Change::cache : Change::weights, setup, ranking);
  }
  return std::nullopt;
}

std::optional<Ranking> on_more_gpus(PlanAdvice& advice, int gpus) {
  PlanQuery query = advice.query;
  // A number of requests that the user never asked for must not call for more GPUs than `--gpus` would
  // accept.
  if (query.assumes_concurrency) query.goal.concurrency = 1;
  std::optional<Ranking> more = on_fewest_gpus(advice.prices, query.goal, gpus + 1, kMaxGpus);
  if (!more || !query.assumes_concurrency) return more;
  query.gpus = more->gpus;
  query.goal.concurrency = default_concurrency(query);
  return rank_plans(advice.prices, more->gpus, query.goal);
}

void add_remedies(PlanAdvice& advice) {
  const PlanQuery& query = advice.query;
  const int gpus = advice.ranking.gpus;
  if (!query.gpus) {
    if (const auto smaller = with_smaller_types(query, gpus, false)) advice.alternatives.push_back(*smaller);
    return;
  }
  if (const auto more = on_more_gpus(advice, gpus))
    advice.alternatives.push_back(alternative_of(Change::more_gpus, query.setup, *more));
  const Ranking fewer = with_fewer_requests(advice.prices, gpus, query.goal);
  auto smaller = with_smaller_types(query, gpus, false);
  // Two changes at once are the last resort on these GPUs.
  if (!smaller && fewer.plans.empty()) smaller = with_smaller_types(query, gpus, true);
  if (smaller) advice.alternatives.push_back(*smaller);
  if (!fewer.plans.empty())
    advice.alternatives.push_back(alternative_of(Change::fewer_requests, query.setup, fewer));
}

}  // namespace

int default_concurrency(const PlanQuery& query) {
  constexpr int kUsualConcurrency = 64;
  if (!query.gpus) return kUsualConcurrency;
  decode::CommPrices prices(query.setup);
  const int usual = kUsualConcurrency * decode::divide_rounding_up(*query.gpus, hardware::kUsualGpusPerHost);
  const Ranking ranking =
      rank_plans(prices, *query.gpus, {usual, query.goal.input_tokens, query.goal.output_tokens});
  return ranking.plans.empty()
             ? usual
             : std::ranges::max_element(ranking.plans, {}, &Forecast::running_batch)->running_batch;
}

PlanAdvice::PlanAdvice(const PlanQuery& asked)
    : query(asked),
      prices(asked.setup),
      ranking(ranking_for(prices, asked)),
      shortlist(shortlist_of(ranking.plans)) {
  for (const Forecast* plan : shortlist) curves.push_back(load_curve_of(prices, *plan, query.goal));
  if (!meets_goal()) {
    add_remedies(*this);
    return;
  }
  max_concurrency = plan::max_concurrency(prices, ranking.plans.front().split, query.goal);
  if (!query.gpus || ranking.gpus == 1 || !query.goal.concurrency || !query.goal.has_target()) return;
  if (const auto fewer = on_fewest_gpus(prices, query.goal, 1, ranking.gpus - 1))
    alternatives.push_back(alternative_of(Change::fewer_gpus, query.setup, *fewer));
}

bool PlanAdvice::is_close(const Forecast& plan) const {
  const Forecast& best = ranking.plans.front();
  return &plan != &best && plan.has_queue() == best.has_queue() &&
         are_close(plan.prediction.value(), best.prediction.value());
}

}  // namespace commroof::plan
