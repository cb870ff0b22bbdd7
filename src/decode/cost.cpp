#include "decode/cost.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace commroof::decode {
namespace {

double ring_multiple(int ranks) { return traits(Collective::all_reduce).bus_factor(ranks); }

/// Where no log names the algorithm: a Ring, with LL's doubling for the small messages that use it.
double wire_bytes(const Timing& timing, int ranks, Bytes message) {
  constexpr Bytes kLargestWithLl = 256 * kKiB;
  const double usual = ring_multiple(ranks) * (message <= kLargestWithLl ? 2 : 1);
  return static_cast<double>(message) * timing.traffic_multiple.value_or(usual);
}

std::optional<double> utilization_of(const Cost& cost, const Row& row, const System* system) {
  const Curve& curve = *cost.ceiling.timing.curve;
  const auto link = !curve.link && curve.nodes == 1 && system != nullptr && row.tp <= system->most_gpus
                        ? system->budget()
                        : curve.link;
  if (!link) return std::nullopt;
  const double bytes = row.collectives * wire_bytes(cost.ceiling.timing, row.tp, cost.message_bytes);
  return std::min(bytes / (link->line_gbs * 1e6 * cost.token_ms), 1.0);
}

/// Only a curve of the same rank count speaks firmly enough to be recommended.
std::optional<Timing> fastest_timing(const Curves& curves, const System* system, const Timing& used,
                                     int ranks, Bytes message) {
  std::optional<Timing> fastest;
  for (const Curve& curve : curves) {
    const bool has_other_gpus = !curve.gpu.empty() && curve.gpu != used.curve->gpu &&
                                (system == nullptr || system_with_gpu(curve.gpu) != system);
    const bool is_like =
        curve.ranks == ranks && curve.crosses_links() && curve.nodes == used.curve->nodes && !has_other_gpus;
    const auto timing = is_like ? read_curve(curve, ranks, message) : std::nullopt;
    if (timing && (!fastest || timing->time_us < fastest->time_us)) fastest = timing;
  }
  return fastest;
}

void add_what_ifs(Cost& cost, const Answer& answer, const Row& row, const Curves& curves,
                  double prefill_comm_ms) {
  const Timing& used = cost.ceiling.timing;
  const auto add = [&](WhatIf::Kind kind, double time_us, double prefill_saved_ms,
                       const Curve* curve = nullptr) {
    const double saved_ms = (row.collectives * (used.time_us - time_us) / 1e3) + prefill_saved_ms;
    cost.what_ifs.push_back({kind, (cost.token_ms / (cost.token_ms - saved_ms)) - 1, curve});
  };
  if (const auto eager = read_curves(curves, row.tp, cost.message_bytes, Launch::eager);
      eager && used.curve->launch == Launch::graph)
    add(WhatIf::Kind::eager, eager->time_us, 0);
  const auto fastest_of = [&](const Curves& known) {
    return fastest_timing(known, answer.question.system, used, row.tp, cost.message_bytes);
  };
  constexpr double kLeastWorthNaming = 0.95;
  auto fastest = fastest_of(answer.question.all_reduces);
  if (const auto published = fastest_of(answer.all_published);
      !fastest || (published && published->time_us < fastest->time_us))
    fastest = published;
  if (fastest && fastest->time_us < kLeastWorthNaming * used.time_us)
    add(WhatIf::Kind::fastest_known, fastest->time_us, 0, fastest->curve);
  if (const auto own = fastest_of(answer.question.own_kernel))
    add(WhatIf::Kind::own_kernel, own->time_us, 0, own->curve);
  add(WhatIf::Kind::half_latency, used.time_us - (used.fixed_us / 2), 0);
  if (cost.limit) add(WhatIf::Kind::twice_bandwidth, (used.time_us + used.fixed_us) / 2, prefill_comm_ms / 2);
  if (cost.whole == Whole::ceiling) return;
  add(WhatIf::Kind::free, 0, prefill_comm_ms);
  cost.max_gain = cost.what_ifs.back().gain;
}

}  // namespace

std::optional<Cost> cost_of(const Answer& answer, const Row& row, const Curves& curves) {
  const Bytes message = row.prediction ? message_bytes(answer.question.model, row.prediction->running_batch)
                                       : row.message_bytes;
  const auto ceiling = ceiling_of(read_curves(curves, row.tp, message), row.collectives);
  if (!ceiling || !ceiling->timing.curve->crosses_links()) return std::nullopt;
  const Timing& timing = ceiling->timing;
  Cost cost{*ceiling, message, Whole::ceiling, ceiling->comm_ms};
  if (timing.basis != Basis::given)
    cost.limit = 2 * timing.fixed_us >= timing.time_us ? Limit::latency : Limit::bandwidth;
  if (row.prediction)
    std::tie(cost.whole, cost.token_ms) = std::pair(Whole::predicted, row.prediction->tpot_ms);
  if (row.asked.observed_ms)
    std::tie(cost.whole, cost.token_ms) = std::pair(Whole::observed, *row.asked.observed_ms);
  cost.link_utilization = utilization_of(cost, row, answer.question.system);
  const double prefill_comm_ms = row.prediction ? row.prediction->parts.prefill_comm_ms : 0;
  if (cost.whole != Whole::ceiling) {
    const double share = (ceiling->comm_ms + prefill_comm_ms) / cost.token_ms;
    // The engine outran the curve, so that is not the all-reduce that it runs.
    if (share >= 1) return cost;
    cost.share = share;
  }
  add_what_ifs(cost, answer, row, curves, prefill_comm_ms);
  return cost;
}

void compare_with_expert_parallelism(const Question& question, const Curves& curves, Row& row) {
  const Experts& experts = question.model.architecture->experts.value();
  const auto whole = ceiling_of(read_curves(curves, row.tp, row.message_bytes), row.collectives);
  if (!whole || !can_spread(experts, row.tp)) return;
  // Each GPU attends for its share of the requests, and sends a token once to each GPU that has an expert of
  // it.
  const double gpus = row.tp;
  const double receivers = (gpus - 1) * (1 - std::pow(1 - (1 / gpus), experts.per_token));
  const double sent = receivers * static_cast<double>(message_bytes(
                                      question.model, (row.asked.load.batch + row.tp - 1) / row.tp));
  auto each = read_curves(question.all_to_alls, row.tp, static_cast<Bytes>(sent * gpus / (gpus - 1)));
  if (!each || each->curve->medium != whole->timing.curve->medium) {
    // An all-reduce that sends as much.
    each = read_curves(curves, row.tp, static_cast<Bytes>(sent / ring_multiple(row.tp)));
    if (!each) return;
    each->basis = Basis::extrapolated;
  }
  const int collectives = 2 * experts.layers;
  row.tensor_parallel = {row.collectives,
                         row.collectives * ring_multiple(row.tp) * static_cast<double>(row.message_bytes),
                         whole->comm_ms, whole->timing.basis};
  row.expert_parallel = {collectives, collectives * sent, collectives * each->time_us / 1e3, each->basis};
}

}  // namespace commroof::decode
