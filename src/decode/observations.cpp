#include "decode/observations.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/budget.hpp"
#include "analysis/serving.hpp"
#include "diagnosis/finding.hpp"
#include "util/error.hpp"

namespace commroof::decode {
namespace {

int whole_count(double value, int most) {
  return static_cast<int>(std::clamp<double>(std::round(value), 1, most));
}

using Levels = std::vector<analysis::LoadLevel>;

bool is_closed_loop(const ServingPoint& point) { return point.concurrency && !point.request_rate; }

/// The levels of the same run with the same lengths and a lower concurrency.
std::vector<ServingPoint> lighter_loads(const analysis::LoadLevel& level, const Levels& all) {
  std::vector<ServingPoint> lighter;
  for (const analysis::LoadLevel& other : all) {
    ServingPoint raised = *other.points.front();
    if (!is_closed_loop(raised) || raised.concurrency >= level.points.front()->concurrency) continue;
    raised.concurrency = level.points.front()->concurrency;
    if (analysis::is_same_load(raised, *level.points.front())) lighter.push_back(other.typical());
  }
  return lighter;
}

/// Concurrency over throughput, for a table that has nothing better. It counts every wait as decoding.
std::optional<double> tpot_from_throughput(const analysis::LoadLevel& level, const Levels& all) {
  const ServingPoint point = level.typical();
  // A tool that timed the requests and counted their tokens would have stated a TPOT if it had known one.
  const bool was_timed = level.run->url || point.ttft.typical_ms() ||
                         (point.latency.typical_ms() && analysis::lengths_of(level).output);
  if (was_timed || !is_closed_loop(point) || !(point.tok_s > 0)) return std::nullopt;
  // Where far fewer requests gave as much, the others may have waited in a queue.
  const bool has_flattened = std::ranges::any_of(lighter_loads(level, all), [&](const ServingPoint& lighter) {
    return 1.5 * *lighter.concurrency <= *point.concurrency && lighter.tok_s > 0.9 * *point.tok_s;
  });
  return has_flattened ? std::nullopt : std::optional(1e3 * *point.concurrency / *point.tok_s);
}

/// Of a fixed concurrency, those that waited in the server. By Little's law, the requests in a phase are
/// their rate times the time that each spends in it.
int queued_requests(const analysis::LoadLevel& level, const Levels& all, double tpot_ms) {
  const ServingPoint point = level.typical();
  if (!(point.tok_s > 0)) return 0;
  const auto output = analysis::lengths_of(level).output;
  const double requests_per_ms = output > 0 ? *point.tok_s / *output / 1e3 : 0;
  // The shortest TTFT of a lighter load is taken for prefill and the network, without a wait.
  std::optional<double> shortest_ttft_ms;
  double ran_before = 0;
  for (const ServingPoint& lighter : lighter_loads(level, all)) {
    if (const auto ttft_ms = lighter.ttft.typical_ms())
      shortest_ttft_ms = std::min(*ttft_ms, shortest_ttft_ms.value_or(*ttft_ms));
    ran_before =
        std::max(ran_before, lighter.tok_s.value_or(0) * lighter.tpot.typical_ms().value_or(0) / 1e3);
  }
  const double lone_ttft_ms = shortest_ttft_ms.value_or(0);
  const double running = std::max(ran_before, (*point.tok_s * point.tpot.mean_ms.value_or(tpot_ms) / 1e3) +
                                                  (requests_per_ms * lone_ttft_ms));
  // Fewer also run while a short measurement starts and ends, but then nobody waits for a first token.
  const auto ttft_ms = point.ttft.mean_ms ? point.ttft.mean_ms : point.ttft.p50_ms;
  const double absent = *point.concurrency - running;
  const double waiting = ttft_ms && output > 0 ? requests_per_ms * (*ttft_ms - lone_ttft_ms) : absent;
  // Some always wait a moment for their prefill, and the model's batch includes those.
  const bool has_queue = absent > std::max(0.2 * *point.concurrency, 1.5) && waiting > 0.2 * running;
  return has_queue ? *point.concurrency - whole_count(running, *point.concurrency) : 0;
}

/// Nothing if it states no time per token, and none can be worked out.
std::optional<Case> observed_case(const analysis::LoadLevel& level, const Levels& all) {
  const ServingPoint point = level.typical();
  const auto stated_ms = point.tpot.typical_ms() ? point.tpot.typical_ms() : point.itl.typical_ms();
  const auto token_ms = stated_ms ? stated_ms : tpot_from_throughput(level, all);
  if (!(token_ms > 0) || level.clean().empty() || (!is_closed_loop(point) && !point.tok_s))
    return std::nullopt;
  const int queued = is_closed_loop(point) && stated_ms ? queued_requests(level, all, *stated_ms) : 0;
  Load load{whole_count(is_closed_loop(point) ? *point.concurrency - queued : *point.tok_s * *token_ms / 1e3,
                        kLargestBatch)};
  const analysis::Lengths lengths = analysis::lengths_of(level);
  load.input_tokens = whole_count(lengths.input.value_or(load.input_tokens), kMaxTokens);
  load.output_tokens = whole_count(lengths.output.value_or(load.output_tokens), kMaxTokens);
  const std::optional<Source>& source = level.run->source;
  return Case{.load = load,
              .observed_ms = token_ms,
              .is_from_throughput = !stated_ms,
              .origin = source ? describe_source({source->file, point.line}) : level.run->url,
              .served_model = level.run->model,
              .queued = queued,
              .may_be_prefill = lighter_loads(level, all).empty()};
}

/// By its batch, or by the concurrency that it was measured at.
bool is_wanted(const Case& observed, const std::vector<int>& batches) {
  return batches.empty() || std::ranges::any_of(batches, [&](int batch) {
           return batch == observed.load.batch || batch == observed.load.batch + observed.queued;
         });
}

std::string why_left_out(const analysis::LoadLevel& level) {
  const char* reason = "its TPOT is unknown, and tokens/s alone cannot tell decoding from waiting in a queue";
  return fmt::format("The load '{}' in {} is left out, because {}.",
                     analysis::describe_load(*level.points.front()),
                     level.run->source ? level.run->source->file : level.run->url.value_or("the result"),
                     level.clean().empty() ? "requests failed in every repeat" : reason);
}

}  // namespace

std::vector<Case> observed_cases(const Result& known, const std::vector<int>& batches, Strings& remarks) {
  std::vector<Case> cases;
  Strings left_out;
  for (const ServingRun& run : known.serving) {
    const Levels levels = analysis::levels_of(run);
    for (const analysis::LoadLevel& level : levels) {
      const auto observed = observed_case(level, levels);
      if (!observed) {
        left_out.push_back(why_left_out(level));
        continue;
      }
      if (is_wanted(*observed, batches)) cases.push_back(*observed);
      if (!is_closed_loop(*level.points.front()))
        add_unique(remarks,
                   "Where a result states no fixed concurrency, the batch is its throughput times its time "
                   "per token.");
    }
  }
  if (cases.empty()) {
    throw InputError(fmt::format("--from: no serving result has a time per token{}. {}{}",
                                 batches.empty() ? "" : " at a batch of --batch",
                                 left_out.empty() ? "" : left_out.front() + " ",
                                 "Without such a result, --observed-tok-s takes a speed that you know."));
  }
  remarks.insert(remarks.end(), left_out.begin(), left_out.end());
  return cases;
}

const System* system_in(const Result& known) {
  std::set<const System*> systems;
  for (const Run& run : known.runs) {
    if (run.collective == Collective::all_reduce && run.medium == Medium::gpus)
      systems.insert(system_with_gpu(analysis::gpu_name(known, run).value_or("")));
  }
  return systems.size() == 1 ? *systems.begin() : nullptr;
}

Engine engine_in(const Result& known) {
  const std::string backend =
      known.serving.empty() ? "" : lowercase(known.serving.front().backend.value_or(""));
  if (backend.starts_with("sglang")) return Engine::sglang;
  return backend.starts_with("trt") || backend.starts_with("tensorrt") ? Engine::trtllm : Engine::vllm;
}

Strings doubts_about(const Result& known) {
  Strings ids;
  for (const diagnosis::Finding& finding : diagnosis::diagnose(known)) {
    // A sweep that stops short of the peak still has the sizes of decode.
    if (finding.level != diagnosis::Level::info && finding.id != diagnosis::FindingId::not_saturated)
      add_unique(ids, std::string(name_of(finding.id)));
  }
  if (ids.empty()) return {};
  return {fmt::format("commroof check finds {} in these results.", join_in_prose(ids))};
}

}  // namespace commroof::decode
