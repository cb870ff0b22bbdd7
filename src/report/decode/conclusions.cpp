#include "report/decode/decode_report.hpp"

namespace commroof::report {
namespace {

using decode::DecodeAnalysis;
using decode::DecodeRow;
using decode::WhatIf;

std::string split_of(const DecodeRow& row) { return describe_split(row.split); }

void say_tp_advice(MergedSentences& text, const std::vector<decode::TpAdvice>& advice) {
  for (const decode::TpAdvice& best : advice) {
    const DecodeRow& row = *best.lowest_tpot;
    text.add(split_of(row) + " has the lowest TPOT: ",
             fmt::format("{} ms at batch {}", format_number(row.prediction->tpot.ms), row.batch()), ".");
    if (best.tp_nearly_as_fast)
      text.add(
          fmt::format("TP {} is within 5% of TP {}'s TPOT at batch ", *best.tp_nearly_as_fast, row.split.tp),
          fmt::format("{}", row.batch()), ".");
  }
  for (const decode::TpAdvice& best : advice) {
    const DecodeRow& row = *best.most_tok_s_per_gpu;
    text.add(split_of(row) + " has the most tokens/s per GPU: ",
             fmt::format("{} at batch {}", format_number(row.tok_s_per_gpu()), row.batch()), ".");
  }
}

/// The summary covers the first and the last of the recommended rows, or of all rows if there is no advice.
std::vector<const DecodeRow*> rows_in_summary(const DecodeAnalysis& analysis) {
  std::vector<const DecodeRow*> rows(analysis.advice.size());
  std::ranges::transform(analysis.advice, rows.begin(), &decode::TpAdvice::lowest_tpot);
  for (const DecodeRow& row : analysis.rows) {
    if (analysis.advice.empty() && row.is_worth_showing() && (row.cost || row.prediction))
      rows.push_back(&row);
  }
  if (rows.size() > 2) rows.erase(rows.begin() + 1, rows.end() - 1);
  return rows;
}

/// "at batch 8", which also names the split unless all rows have the same.
std::string where_of(const DecodeRow& row, const std::vector<const DecodeRow*>& rows) {
  return fmt::format(" at batch {}{}", row.batch(),
                     rows.front()->split == rows.back()->split ? "" : " with " + split_of(row));
}

void say_speed(MergedSentences& text, const DecodeRow& row, const std::vector<const DecodeRow*>& rows) {
  const std::string of_split = rows.front()->split == rows.back()->split ? " with " + split_of(row) : "";
  const std::string where = where_of(row, rows);
  if (const auto observed_ms = row.serving.observed_tpot_ms) {
    text.add(fmt::format("The observed TPOT{} is ", of_split), format_number(*observed_ms) + " ms" + where,
             ".");
  } else if (row.prediction) {
    text.add(fmt::format("The predicted TPOT{} is ", of_split),
             format_number(row.prediction->tpot.ms) + " ms" + where, ".");
  } else if (row.cost) {
    text.add(fmt::format("The all-reduces alone{} cap each request at ", of_split),
             format_number(1e3 / row.cost->baseline_ms) + " tokens/s" + where, ".");
  }
}

void say_comm_share(MergedSentences& text, const decode::CommCost& cost, const std::string& where) {
  if (cost.baseline == decode::CostBaseline::ceiling) return;
  if (!cost.share) {
    text.add("The collectives alone would take longer than the observed TPOT", where,
             ". The engine must run a faster all-reduce, or another setup.");
    return;
  }
  text.add("Communication's share of TPOT is ", format_percent(*cost.share) + where, ".");
}

/// Doubling the bandwidth and halving the latency show which of them is worth any effort.
void say_link_limit(MergedSentences& text, const DecodeRow& row, const std::string& where) {
  constexpr double kWorthwhileGain = 0.05;
  const decode::CommCost& cost = row.cost.value();
  const auto with_bandwidth = cost.gain_with(WhatIf::Kind::twice_bandwidth);
  if (!with_bandwidth) return;
  const char* const what = cost.baseline == decode::CostBaseline::ceiling ? "the ceiling" : "tokens/s";
  if (*with_bandwidth >= kWorthwhileGain) {
    text.add(fmt::format("Link bandwidth matters: doubling it would raise {} by ", what),
             format_percent(*with_bandwidth) + where, ".");
    return;
  }
  text.add(fmt::format("Link bandwidth is not the limit: doubling it would raise {} by ", what),
           format_percent(*with_bandwidth) + where, ".");
  const double with_latency = cost.gain_with(WhatIf::Kind::half_latency).value();
  if (with_latency < kWorthwhileGain) return;
  const bool is_on_pcie = cost.all_reduces && cost.all_reduces->timing.curve->link &&
                          cost.all_reduces->timing.curve->link->kind == hardware::LinkBudget::Kind::pcie &&
                          row.split.tp > 2;
  text.add("Halving the collectives' latency would gain ", format_percent(with_latency) + where,
           is_on_pcie ? ". On PCIe the way to that is a one-shot all-reduce kernel or a smaller TP size, not "
                        "NCCL's settings."
                      : ".");
}

void say_comm_cost(MergedSentences& text, const DecodeAnalysis& analysis) {
  const std::vector<const DecodeRow*> rows = rows_in_summary(analysis);
  for (const DecodeRow* row : rows) {
    if (analysis.advice.empty()) say_speed(text, *row, rows);
    if (!row->cost) continue;
    const std::string where = where_of(*row, rows);
    say_comm_share(text, *row->cost, where);
    if (analysis.advice.empty() || row == rows.back()) say_link_limit(text, *row, where);
  }
}

void say_queue(MergedSentences& text, const DecodeRow& row) {
  const char* const cause =
      row.serving.may_be_prefill
          ? "for their first token, in the server's queue or in a long prefill. A measurement at concurrency "
            "1 would tell which."
          : "in the server's queue, which points to the scheduler or the KV cache and not the interconnect. "
            "Check the cache's size and the limits on a batch, such as vLLM's --max-num-seqs.";
  text.add("Only about ", fmt::format("{} of {}", row.batch(), row.batch() + row.serving.queued),
           fmt::format(" concurrent requests were decoding at once (tokens/s times TPOT), so that is the "
                       "batch. The others waited {}",
                       cause));
}

void say_what_does_not_run(MergedSentences& text, const decode::ServingSetup& setup, const DecodeRow& row) {
  if (row.refusal && (row.weights_fit() || row.refusal->cause == decode::EngineRefusal::Cause::kernels)) {
    text.add(describe_refusal(setup, row) +
             (row.needs_ep()
                  ? fmt::format(" Expert parallelism keeps the experts whole: add --ep {}.", row.split.tp)
                  : ""));
  } else if (!row.weights_fit()) {
    const bool lacks_cache = row.memory->weight_bytes < row.memory->usable_bytes;
    text.add(
        "The model does not fit with ",
        fmt::format("{} ({} GiB of weights per GPU{})", split_of(row), format_gib(row.memory->weight_bytes),
                    lacks_cache ? ", and no room for one request" : ""),
        fmt::format(". An engine has {} GiB for the weights and the KV cache.",
                    format_gib(row.memory->usable_bytes)));
  } else if (row.memory && !row.prediction) {
    text.add("There is no prediction for ", split_of(row),
             ", because its GPUs do not divide evenly among nodes.");
  } else if (row.waits_for_prefill()) {
    text.add("Prefill keeps up with only ", counted(row.running_batch, "request") + " with " + split_of(row),
             ". The rest of a larger batch waits, which shows in TTFT.");
  } else if (!row.batch_fits()) {
    text.add("The KV cache holds only ",
             counted(row.memory->max_requests, "request") + " with " + split_of(row),
             ". The rest of a larger batch waits, which shows in TTFT.");
  }
}

}  // namespace

Strings decode_conclusions(const DecodeAnalysis& analysis) {
  MergedSentences text;
  for (const DecodeRow& row : analysis.rows) {
    if (row.serving.queued > 0) say_queue(text, row);
  }
  say_tp_advice(text, analysis.advice);
  say_comm_cost(text, analysis);
  for (const DecodeRow& row : analysis.rows) say_what_does_not_run(text, analysis.query.setup, row);
  return text.sentences();
}

std::string decode_next_step(const DecodeAnalysis& analysis) {
  const decode::ServingSetup& setup = analysis.query.setup;
  if (!setup.can_predict() || setup.engine == decode::Engine::gpt_fast) return "";
  const int gpus = std::ranges::max(analysis.query.splits, {}, &decode::Split::gpus).gpus();
  if (std::ranges::none_of(analysis.rows, &DecodeRow::can_run))
    return fmt::format(
        "commroof plan with the same model and GPU, and --gpus {}, tries every other split and says what "
        "would fit.",
        gpus);
  const int batch = std::ranges::max(analysis.rows, {}, &DecodeRow::batch).batch();
  return fmt::format(
      "commroof plan with the same model and GPU, and --gpus {} --concurrency {}, compares replicas{} and "
      "pipelines too, and gives the engine's command line.",
      gpus, batch, decode::has_experts(setup.model) ? ", expert parallelism" : "");
}

}  // namespace commroof::report
