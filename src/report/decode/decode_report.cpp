#include "report/decode/decode_report.hpp"

#include <functional>

#include "report/decode/ceiling_section.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

using decode::DecodeAnalysis;
using decode::DecodeRow;

/// Several serving results can have the same batch, so their rows are numbered.
bool has_numbered_rows(const DecodeAnalysis& analysis) {
  return analysis.query.cases.size() > 1 && analysis.query.cases.front().origin;
}

/// Adds a line for each row that `cells_of` has cells for, after the row's split and batch.
void add_row_table(Document& document, const DecodeAnalysis& analysis, Table table,
                   const std::function<Strings(const DecodeRow&)>& cells_of) {
  const bool is_tp_alone = std::ranges::all_of(analysis.query.splits, &decode::Split::is_tp_alone);
  table.columns.insert(
      table.columns.begin(),
      {{"#"}, is_tp_alone ? Table::Column{"TP"} : Table::Column{"split", "", kLeft}, {"batch"}});
  for (std::size_t i = 0; i < analysis.rows.size(); ++i) {
    const DecodeRow& row = analysis.rows[i];
    Strings cells = row.is_worth_showing() ? cells_of(row) : Strings{};
    if (cells.empty()) continue;
    cells.insert(cells.begin(), {has_numbered_rows(analysis) ? std::to_string(i + 1) : "",
                                 is_tp_alone ? std::to_string(row.split.tp) : describe_split(row.split),
                                 std::to_string(row.batch())});
    table.rows.push_back(std::move(cells));
  }
  document.add_filled(std::move(table));
}

void add_observed_table(Document& document, const DecodeAnalysis& analysis) {
  Table table{.caption = "Observed on the server",
              .columns = {{"TPOT", "ms"}, long_title("requests", "queued")}};
  table.add_column_group("tokens", {{"input"}, {"output"}});
  table.columns.push_back({"source", "", kLeft});
  add_row_table(document, analysis, std::move(table), [](const DecodeRow& row) {
    const decode::ServingCase& serving = row.serving;
    if (!serving.origin)
      return serving.observed_tpot_ms ? Strings{format_number(*serving.observed_tpot_ms), "", "", "", ""}
                                      : Strings{};
    return Strings{cell(serving.observed_tpot_ms, format_number),
                   serving.queued > 0 ? std::to_string(serving.queued) : "",
                   std::to_string(serving.workload.input_tokens),
                   std::to_string(serving.workload.output_tokens),
                   std::string(split(*serving.origin, '/').back())};
  });
}

std::vector<Table::Column> ceiling_columns() {
  return {{"each", "µs"}, {"total", "ms"}, {"ceiling", "tokens/s"}};
}

void append_ceiling_cells(Strings& cells, const std::optional<decode::Ceiling>& ceiling) {
  cells.insert(cells.end(), {ceiling ? format_number(ceiling->timing.time_us) : kUnknown,
                             ceiling ? format_number(ceiling->comm_ms) : kUnknown,
                             ceiling ? format_number(ceiling->tok_s()) : kUnknown});
}

void add_ceiling_tables(Document& document, const DecodeAnalysis& analysis) {
  Table table{
      .caption = fmt::format("The ceiling: one request's speed if a token took only its {} all-reduces",
                             std::ranges::max(analysis.rows, {}, &DecodeRow::collectives).collectives),
      .columns = {{"message"}}};
  for (const char* launch : {"", "eager", "CUDA graph"}) table.add_column_group(launch, ceiling_columns());
  table.columns.push_back({"basis", "", kLeft});
  add_row_table(document, analysis, std::move(table), [](const DecodeRow& row) {
    if (row.split.tp == 1) return Strings{};
    Strings cells{format_size(row.message_bytes)};
    std::optional<decode::TimeBasis> basis;
    for (const auto& ceiling : {row.eager || row.graph ? std::nullopt : row.ceiling, row.eager, row.graph}) {
      append_ceiling_cells(cells, ceiling);
      if (ceiling) basis = std::max(basis, std::optional(ceiling->timing.basis));
    }
    cells.emplace_back(basis ? name_of(*basis) : "no times");
    return cells;
  });
  Table own{.caption = "The ceiling with commroof's own all-reduce", .columns = ceiling_columns()};
  own.columns.insert(own.columns.end(), {{"speedup"}, {"basis", "", kLeft}});
  add_row_table(document, analysis, std::move(own), [](const DecodeRow& row) {
    Strings cells;
    if (!row.own_kernel) return cells;
    append_ceiling_cells(cells, row.own_kernel);
    cells.push_back(format_number(row.own_kernel->tok_s() / row.ceiling.value().tok_s()) + "×");
    cells.emplace_back(name_of(row.own_kernel->timing.basis));
    return cells;
  });
}

void add_fusion_table(Document& document, const DecodeAnalysis& analysis) {
  Table table{.caption = "One all-reduce with its residual add and RMSNorm",
              .columns = {{"launch", "", kLeft}}};
  table.add_column_group("as two kernels", {{"library", "", kLeft}, {"time", "µs"}});
  table.add_column_group("fused by commroof", {{"time", "µs"}, {"saved per token", "ms"}});
  table.columns.push_back({"basis", "", kLeft});
  bool crosses_links = true;
  add_row_table(document, analysis, std::move(table), [&](const DecodeRow& row) {
    if (!row.fusion) return Strings{};
    const decode::CollectiveTime& fused = row.fusion->fused;
    const auto& separate = row.fusion->separate;
    crosses_links = crosses_links && fused.curve->crosses_links();
    return Strings{cell(fused.curve->launch, name_of<Launch>),
                   separate ? separate->curve->library : kUnknown,
                   separate ? format_number(separate->time_us) : kUnknown,
                   format_number(fused.time_us),
                   cell(row.fusion->saved_ms(row.collectives), format_number),
                   std::string(name_of(std::max(fused.basis, separate.value_or(fused).basis)))};
  });
  if (!crosses_links) document.add(Paragraph{"The ranks of these fused times crossed no link."});
}

void add_replay_table(Document& document, const DecodeAnalysis& analysis) {
  Table table{.caption = "The replay: the time of one token's chain of dependent all-reduces",
              .columns = {{"TP"}, {"batch"}, {"launch", "", kLeft}}};
  table.add_column_group("measured", {{"time", "ms"}, {"95% interval", "ms"}});
  table.columns.insert(table.columns.end(), {{"from the sweep", "ms"}, {"difference"}});
  for (const DecodeRow& row : analysis.rows) {
    for (const decode::ReplayTime& replay : row.replays) {
      table.rows.push_back(
          {std::to_string(row.split.tp), std::to_string(row.batch()), std::string(name_of(replay.launch)),
           format_number(replay.token_ms),
           replay.low_ms && replay.high_ms
               ? fmt::format("{} to {}", format_number(*replay.low_ms), format_number(*replay.high_ms))
               : kUnknown,
           cell(replay.ceiling_ms, format_number),
           cell(replay.ceiling_ms, [&](double ms) { return format_change((replay.token_ms / ms) - 1); })});
    }
  }
  document.add_filled(std::move(table));
}

Strings prediction_cells(const DecodeRow& row) {
  if (!row.can_run() || !row.prediction) return {};
  const decode::Prediction& prediction = *row.prediction;
  return {format_number(prediction.tpot.ms),
          format_band(prediction.tpot),
          format_time(1e3 * prediction.ttft.ms),
          format_number(row.tok_s_per_gpu()),
          row.cost ? format_percent(prediction.comm_share()) : kUnknown,
          format_gib(row.memory.value().weight_bytes +
                     (row.memory->cache_bytes * row.running_batch / row.batch())),
          row.has_queue() ? fmt::format("only {} run at once", row.running_batch) : ""};
}

std::string describe_serving_setup(const decode::DecodeQuery& query) {
  const decode::DecodeWorkload& first = query.cases.front().workload;
  const bool agree = std::ranges::all_of(query.cases, [&](const decode::ServingCase& one) {
    return one.workload.input_tokens == first.input_tokens &&
           one.workload.output_tokens == first.output_tokens;
  });
  return fmt::format(
      "{}, {}", describe_engine(query.setup),
      agree ? fmt::format("{} input and {} output tokens", first.input_tokens, first.output_tokens)
            : "the observed token counts");
}

void add_prediction_table(Document& document, const DecodeAnalysis& analysis) {
  Table table{.caption = "Predicted for " + describe_serving_setup(analysis.query)};
  table.add_column_group("TPOT",
                         {{"predicted", "ms"}, {format_percent(decode::kBandCoverage) + " band", "ms"}});
  table.columns.insert(table.columns.end(), {{"TTFT"},
                                             long_title("tokens/s", "per GPU"),
                                             long_title("comm.", "share"),
                                             {"memory", "GiB"},
                                             {"", "", kLeft}});
  add_row_table(document, analysis, std::move(table), prediction_cells);
}

void add_steps(Document& document, const DecodeAnalysis& analysis) {
  const Forecasts rows = predicted_rows(analysis);
  Strings labels;
  for (const decode::Forecast* row : rows)
    labels.push_back(fmt::format("{}, batch {}", describe_split(row->split), row->batch()));
  add_step_details(document, rows, labels, describe_serving_setup(analysis.query));
}

void add_cost_table(Document& document, const DecodeAnalysis& analysis) {
  const bool of_ceiling = std::ranges::all_of(analysis.rows, [](const DecodeRow& row) {
    return !row.cost || row.cost->baseline == decode::CostBaseline::ceiling;
  });
  Table table{.caption = "What communication costs, and what another all-reduce would change",
              .columns = {long_title("share", "of TPOT"), long_title("bound", "by", kLeft),
                          long_title("link", "use")}};
  table.add_column_group(
      of_ceiling ? "change in the ceiling with" : "change in tokens/s with",
      {long_title("eager", "launch"), long_title("fastest", "known"), long_title("own", "kernel"),
       long_title("fused", "kernel"), long_title("half", "latency"), long_title("double", "GB/s"),
       long_title("no", "comm.")});
  Strings fastest;
  add_row_table(document, analysis, std::move(table), [&](const DecodeRow& row) {
    if (!row.cost) return Strings{};
    const decode::CommCost& cost = *row.cost;
    Strings cells(names_of(decode::WhatIf::Kind{}).size(), kUnknown);
    for (const decode::WhatIf& what_if : cost.what_ifs) {
      cells.at(static_cast<std::size_t>(what_if.kind)) = format_change(what_if.gain);
      if (what_if.kind == decode::WhatIf::Kind::fastest_known)
        add_unique(fastest, describe_origin(*what_if.curve));
    }
    cells.insert(cells.begin(),
                 {cell(cost.share, format_percent), cell(cost.limit, name_of<decode::CommLimit>),
                  cell(cost.link_utilization, format_percent)});
    return cells;
  });
  if (!fastest.empty())
    document.add(
        Paragraph{fmt::format("The fastest known all-reduce is that of {}.", join(fastest, " or "))});
}

Document start_with_answer(const DecodeAnalysis& analysis) {
  const decode::ServingSetup& setup = analysis.query.setup;
  Document document{.title = fmt::format("{} ({} layers, hidden size {}){}", setup.model.name,
                                         setup.model.num_hidden_layers, setup.model.hidden_size,
                                         setup.gpu ? " on " + setup.gpu->label() : "")};
  if (Strings conclusions = decode_conclusions(analysis); !conclusions.empty())
    document.add(Bullets{std::move(conclusions)});
  add_bullets(document, "Warnings", decode_warnings(analysis));
  add_prediction_table(document, analysis);
  return document;
}

}  // namespace

Forecasts predicted_rows(const DecodeAnalysis& analysis) {
  Forecasts rows;
  for (const DecodeRow& row : analysis.rows) {
    if (row.can_run() && row.prediction) rows.push_back(&row);
  }
  return rows;
}

Document build_decode_summary(const DecodeAnalysis& analysis, const Strings& remarks) {
  Document document = start_with_answer(analysis);
  if (analysis.query.cases.front().origin) add_observed_table(document, analysis);
  // The ceiling is all that the user's times give where they stay out of the prediction.
  const bool needs_ceiling = std::ranges::any_of(analysis.rows, [](const DecodeRow& row) {
    return row.ceiling && (!row.prediction || !row.ceiling->timing.curve->crosses_links());
  });
  if (needs_ceiling) add_ceiling_tables(document, analysis);
  add_replay_table(document, analysis);
  add_bullets(document, "Limits", decode_limits(analysis, remarks));
  Strings next;
  if (std::string step = decode_next_step(analysis); !step.empty()) next.push_back(std::move(step));
  if (std::ranges::any_of(analysis.rows, &DecodeRow::is_worth_showing))
    next.emplace_back("--details shows where the time goes, and what tuning could gain.");
  add_bullets(document, "Next", std::move(next));
  return document;
}

Document build_decode_report(const DecodeAnalysis& analysis, const Strings& remarks) {
  Document document = start_with_answer(analysis);
  add_observed_table(document, analysis);
  add_steps(document, analysis);
  add_cost_table(document, analysis);
  add_ceiling_tables(document, analysis);
  add_fusion_table(document, analysis);
  add_replay_table(document, analysis);
  add_bullets(document, "Limits", decode_limits(analysis, remarks));
  add_bullets(document, "Sources and assumptions", decode_sources(analysis));
  return document;
}

}  // namespace commroof::report
