#include "decode/analysis.hpp"

#include "decode/cost.hpp"

namespace commroof::decode {
namespace {

void add_replays(const DecodeQuery& query, DecodeRow& row) {
  for (const Run& run : query.replays) {
    if (run.ranks != row.split.tp || label_value(run, kChainLabel) != fmt::format("{}", row.collectives))
      continue;
    const auto point = std::ranges::find(run.points, row.message_bytes, &Point::bytes);
    if (point == run.points.end() || point->wrong > 0U) continue;
    const auto token_ms = [&](std::optional<double> us) {
      return us ? std::optional(*us * row.collectives / 1e3) : std::nullopt;
    };
    const auto& ceiling = run.launch == Launch::graph ? row.graph : row.eager;
    row.replays.push_back({run.launch, token_ms(point->time_us).value(), token_ms(point->time_low_us),
                           token_ms(point->time_high_us),
                           ceiling ? std::optional(ceiling->comm_ms) : std::nullopt});
  }
}

void add_ceilings(CommPrices& prices, DecodeRow& row) {
  const int tp = row.split.tp;
  const LatencyCurves& curves = prices.for_ceiling(tp);
  row.ceiling = ceiling_of(time_at(curves, tp, row.message_bytes), row.collectives);
  row.eager = ceiling_of(time_at(curves, tp, row.message_bytes, Launch::eager), row.collectives);
  row.graph = ceiling_of(time_at(curves, tp, row.message_bytes, Launch::graph), row.collectives);
  row.fusion = fusion_at(prices.setup().with_norm, tp, row.message_bytes, prices.setup().model.hidden_size);
  const auto timing = time_at(prices.setup().own_kernel, tp, row.message_bytes);
  if (!timing || !row.ceiling) return;
  const LatencyCurve& own = *timing->curve;
  const LatencyCurve& other = *row.ceiling->timing.curve;
  if (own.ranks == tp && own.medium == other.medium && own.launch == other.launch)
    row.own_kernel = ceiling_of(timing, row.collectives);
}

DecodeRow row_of(DecodeAnalysis& analysis, const Split& split, const ServingCase& serving) {
  const Model& model = analysis.query.setup.model;
  const int requests = divide_rounding_up(serving.workload.batch, split.replicas());
  DecodeRow row{forecast_of(analysis.prices, split, serving.workload), serving,
                message_bytes(model, group_batch(split, requests)), all_reduces_per_pass(model, split)};
  if (serving.is_from_throughput)
    row.serving.observed_tpot_ms = serving.observed_tpot_ms.value() * row.running_batch / row.batch();
  if (split.tp > 1) add_ceilings(analysis.prices, row);
  row.cost = comm_cost_of(analysis, row);
  if (row.cost && row.prediction && has_experts(model) && split.is_tp_alone())
    compare_with_expert_parallelism(analysis.prices, row);
  add_replays(analysis.query, row);
  return row;
}

/// The rows must have predictions, and there must be one.
TpAdvice advice_among(const std::vector<const DecodeRow*>& rows) {
  constexpr double kNearlyAsFast = 1.05;
  const auto tpot_ms = [](const DecodeRow* row) { return row->prediction->tpot.ms; };
  TpAdvice advice{std::ranges::min(rows, {}, tpot_ms), std::ranges::max(rows, {}, &DecodeRow::tok_s_per_gpu)};
  for (const DecodeRow* row : rows) {
    if (row->split.tp < advice.tp_nearly_as_fast.value_or(advice.lowest_tpot->split.tp) &&
        tpot_ms(row) <= kNearlyAsFast * tpot_ms(advice.lowest_tpot))
      advice.tp_nearly_as_fast = row->split.tp;
  }
  return advice;
}

}  // namespace

std::optional<Ceiling> ceiling_of(const std::optional<CollectiveTime>& timing, int collectives) {
  return timing ? std::optional(Ceiling{*timing, collectives * timing->time_us / 1e3}) : std::nullopt;
}

DecodeAnalysis::DecodeAnalysis(const DecodeQuery& asked) : query(asked), prices(asked.setup) {
  if (query.setup.gpu) all_published = published_curves(*query.setup.gpu, std::nullopt);
  for (const Split& split : query.splits) {
    for (const ServingCase& serving : query.cases) rows.push_back(row_of(*this, split, serving));
  }
  for (std::size_t first = 0; first < query.cases.size() && query.splits.size() > 1; ++first) {
    std::vector<const DecodeRow*> candidates;
    for (std::size_t i = first; i < rows.size(); i += query.cases.size()) {
      if (rows[i].can_run() && rows[i].prediction && rows[i].batch_fits()) candidates.push_back(&rows[i]);
    }
    if (!candidates.empty()) advice.push_back(advice_among(candidates));
  }
}

}  // namespace commroof::decode
