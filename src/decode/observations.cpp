#include "decode/observations.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/budget.hpp"
#include "analysis/finding.hpp"
#include "analysis/serving.hpp"
#include "core/error.hpp"

namespace commroof::decode {
namespace {

int whole_count(double value, int most) {
  return static_cast<int>(std::clamp<double>(std::round(value), 1, most));
}

/// Nothing if it states no time per token, and no concurrency to work one out from.
std::optional<Case> observed_case(const analysis::LoadLevel& level) {
  const ServingPoint point = level.typical();
  std::optional<double> token_ms = point.tpot.typical_ms() ? point.tpot.typical_ms() : point.itl.typical_ms();
  const bool is_closed_loop = point.concurrency && !point.request_rate;
  const bool is_from_throughput = !token_ms && is_closed_loop && point.tok_s > 0;
  if (is_from_throughput) token_ms = 1e3 * *point.concurrency / *point.tok_s;
  if (!(token_ms > 0) || level.clean().empty() || (!is_closed_loop && !point.tok_s)) return std::nullopt;
  // Little's law gives the requests that were decoding at once.
  Load load{whole_count(is_closed_loop ? *point.concurrency : *point.tok_s * *token_ms / 1e3, kLargestBatch)};
  const analysis::Lengths lengths = analysis::lengths_of(level);
  load.input_tokens = whole_count(lengths.input.value_or(load.input_tokens), kMostTokens);
  load.output_tokens = whole_count(lengths.output.value_or(load.output_tokens), kMostTokens);
  const std::optional<Source>& source = level.run->source;
  return Case{load, token_ms, is_from_throughput,
              source ? describe_source({source->file, point.line}) : level.run->url, level.run->model};
}

}  // namespace

std::vector<Case> observed_cases(const Result& known, const std::vector<int>& batches, Strings& remarks) {
  std::vector<Case> cases;
  for (const ServingRun& run : known.serving) {
    for (const analysis::LoadLevel& level : analysis::levels_of(run)) {
      const auto observed = observed_case(level);
      if (observed && (batches.empty() || std::ranges::count(batches, observed->load.batch) > 0))
        cases.push_back(*observed);
      if (!observed) {
        remarks.push_back(
            textf("{}: the load '{}' gives no time per token free of failures, and is left out.",
                  run.source.value_or(Source{}).file, analysis::describe_load(*level.points.front())));
      }
      if (observed && (!level.points.front()->concurrency || level.points.front()->request_rate))
        add_unique(remarks,
                   "Where a result states no fixed concurrency, the batch is its throughput times its time "
                   "per token.");
    }
  }
  if (cases.empty())
    throw InputError(textf("--from: no serving result has a time per token{}.",
                           batches.empty() ? "" : " at a batch of --batch"));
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
  for (const analysis::Finding& finding : analysis::diagnose(known)) {
    // A sweep that stops short of the peak still has the sizes of decode.
    if (finding.level != analysis::Level::info && finding.id != "not-saturated") add_unique(ids, finding.id);
  }
  if (ids.empty()) return {};
  return {textf("commroof check finds {} in these results.", join_in_prose(ids))};
}

}  // namespace commroof::decode
