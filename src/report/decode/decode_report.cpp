#include "report/decode/decode_report.hpp"

#include <algorithm>

#include "decode/warnings.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

using decode::Answer;
using decode::Row;

/// Several serving results can have the same batch.
bool numbers_its_cases(const decode::Question& question) {
  return question.cases.size() > 1 && question.cases.front().origin;
}

/// A table with a line for each row that `cells_of` has cells for, after the degree and the batch.
template <class Cells>
void add_row_table(Document& document, const Answer& answer, Table table, Cells cells_of) {
  table.columns.insert(table.columns.begin(), {{"#"}, {"TP"}, {"batch"}});
  std::size_t number = 0;
  for (const Row& row : answer.rows) {
    ++number;
    Strings cells = cells_of(row);
    if (cells.empty()) continue;
    cells.insert(cells.begin(), {numbers_its_cases(answer.question) ? fmt::format("{}", number) : "",
                                 fmt::format("{}", row.tp), fmt::format("{}", row.asked.load.batch)});
    table.rows.push_back(std::move(cells));
  }
  if (table.rows.empty()) return;
  document.add_filled(std::move(table));
}

void add_observation_table(Document& document, const Answer& answer) {
  add_row_table(
      document, answer,
      {.caption = "Observed",
       .columns = {long_title("tokens", "in"), {"out"}, {"token", "ms"}, {"queued"}, {"from", "", kLeft}}},
      [](const Row& row) {
        if (!row.asked.observed_ms) return Strings{};
        const bool has_lengths = row.asked.origin.has_value();
        return Strings{has_lengths ? fmt::format("{}", row.asked.load.input_tokens) : "",
                       has_lengths ? fmt::format("{}", row.asked.load.output_tokens) : "",
                       format_number(*row.asked.observed_ms),
                       row.asked.queued > 0 ? fmt::format("{}", row.asked.queued) : "",
                       std::string(split(row.asked.origin.value_or(""), '/').back())};
      });
}

Strings ceiling_cells(const Row& row) {
  if (row.tp == 1) return {};
  Strings cells{format_size(row.message_bytes)};
  std::optional<decode::Basis> basis;
  for (const auto& ceiling : {row.eager || row.graph ? std::nullopt : row.ceiling, row.eager, row.graph}) {
    if (!ceiling) {
      cells.insert(cells.end(), 3, kUnknown);
      continue;
    }
    cells.insert(cells.end(), {format_number(ceiling->timing.time_us), format_number(ceiling->comm_ms),
                               format_number(ceiling->tok_s())});
    basis = std::max(basis, std::optional(ceiling->timing.basis));
  }
  cells.push_back(basis ? std::string(name_of(*basis)) : "no curve");
  return cells;
}

void add_ceiling_table(Document& document, const Answer& answer) {
  Table table{.caption = fmt::format("The ceiling: a token's {} all-reduces alone, for one request",
                                     decode::collectives_per_token(answer.question.model, 2)),
              .columns = {{"message"}}};
  for (const char* launch : {"each", "eager", "graph"})
    table.columns.insert(table.columns.end(), {{launch, "µs"}, {"all", "ms"}, {"tokens/s"}});
  table.columns.push_back({"basis", "", kLeft});
  add_row_table(document, answer, std::move(table), ceiling_cells);
}

void add_own_kernel_table(Document& document, const Answer& answer) {
  add_row_table(document, answer,
                {.caption = "The ceiling with commroof's own all-reduce",
                 .columns = {{"each", "µs"},
                             {"all", "ms"},
                             {"tokens/s"},
                             long_title("times the", "above"),
                             {"basis", "", kLeft}}},
                [](const Row& row) {
                  if (!row.own_kernel) return Strings{};
                  const decode::Ceiling& own = *row.own_kernel;
                  return Strings{format_number(own.timing.time_us), format_number(own.comm_ms),
                                 format_number(own.tok_s()),
                                 format_number(own.tok_s() / row.ceiling.value().tok_s()),
                                 std::string(name_of(own.timing.basis))};
                });
}

void add_replay_table(Document& document, const Answer& answer) {
  Table table{.caption = "The replay: a token's chain of dependent all-reduces, measured",
              .columns = {{"TP"},
                          {"batch"},
                          {"launch", "", kLeft},
                          {"token", "ms"},
                          {"95% interval", "ms"},
                          {"ceiling", "ms"},
                          long_title("replay over", "ceiling")}};
  for (const Row& row : answer.rows) {
    for (const decode::Replay& replay : row.replays) {
      table.rows.push_back(
          {fmt::format("{}", row.tp), fmt::format("{}", row.asked.load.batch),
           std::string(name_of(replay.launch)), format_number(replay.token_ms),
           replay.low_ms && replay.high_ms
               ? fmt::format("{} to {}", format_number(*replay.low_ms), format_number(*replay.high_ms))
               : kUnknown,
           cell(replay.ceiling_ms, format_number),
           cell(replay.ceiling_ms, [&](double ms) { return format_change((replay.token_ms / ms) - 1); })});
    }
  }
  if (!table.rows.empty()) document.add(std::move(table));
}

Strings prediction_cells(const Row& row) {
  if (!row.memory) return {};
  const std::string memory =
      format_number((row.memory->weight_bytes + row.memory->cache_bytes) / static_cast<double>(kGiB));
  const auto without_figures = [&](const char* reason) {
    return Strings{kUnknown, kUnknown, kUnknown, kUnknown, memory, reason};
  };
  if (row.refusal) {
    constexpr std::array kByCause{"cannot split", "cannot split", "needs EP", "not supported"};
    return without_figures(kByCause.at(static_cast<std::size_t>(row.refusal->cause)));
  }
  if (!row.can_run()) return without_figures("does not fit");
  if (!row.prediction) return without_figures(row.lacks_prompt_times ? "no prefill times" : "no curve");
  const decode::Prediction& prediction = *row.prediction;
  return {
      format_number(prediction.tpot_ms),
      fmt::format("{} to {}", format_number(prediction.low_ms), format_number(prediction.high_ms)),
      format_number(1e3 / prediction.tpot_ms),
      format_number(row.total_tok_s() / row.tp),
      memory,
      prediction.running_batch < row.asked.load.batch ? fmt::format("{} run", prediction.running_batch) : ""};
}

std::vector<double> parts_in_order(const decode::Parts& parts) {
  return {parts.weights_ms,    parts.kv_ms,       parts.arithmetic_ms, parts.comm_fixed_ms,
          parts.comm_bytes_ms, parts.overhead_ms, parts.prefill_ms};
}

std::string describe_lengths(const decode::Question& question) {
  const decode::Load& first = question.cases.front().load;
  const bool agree = std::ranges::all_of(question.cases, [&](const decode::Case& one) {
    return one.load.input_tokens == first.input_tokens && one.load.output_tokens == first.output_tokens;
  });
  return agree ? fmt::format("{} tokens in and {} out", first.input_tokens, first.output_tokens)
               : "the observed lengths";
}

void add_prediction_tables(Document& document, const Answer& answer) {
  constexpr std::size_t kMaxBars = 40;
  const decode::Question& question = answer.question;
  const std::string setup =
      fmt::format("{}, {} weights, {} cache, {}", name_of(question.engine), name_of(question.weights),
                  name_of(question.cache), describe_lengths(question));
  add_row_table(
      document, answer,
      {.caption = "The prediction: " + setup,
       .columns = {{"token", "ms"},
                   {fmt::format("{} band", format_percent(decode::calibration().band.coverage)), "ms"},
                   long_title("tokens/s", "a user"),
                   long_title("tokens/s", "a GPU"),
                   {"memory", "GiB"},
                   {"", "", kLeft}}},
      prediction_cells);
  Bars bars{
      .name = "decode-parts",
      .title = "Where a token's time goes",
      .subtitle = "Predicted for " + setup,
      .value_label = "ms",
      .parts = {"weights", "KV cache", "arithmetic", "comm. fixed", "comm. per byte", "overhead", "prefill"}};
  add_row_table(document, answer,
                {.caption = "Its parts, in ms",
                 .columns = {{"weights"},
                             {"KV"},
                             {"arithmetic"},
                             {"comm.", "fixed"},
                             {"comm.", "per byte"},
                             {"overhead"},
                             long_title("others'", "prefill")}},
                [&](const Row& row) {
                  if (!row.prediction || !row.can_run()) return Strings{};
                  const std::vector<double> parts = parts_in_order(row.prediction->parts);
                  bars.bars.push_back({fmt::format("TP {}, batch {}", row.tp, row.asked.load.batch), parts,
                                       format_number(row.prediction->tpot_ms)});
                  Strings cells(parts.size());
                  std::ranges::transform(parts, cells.begin(),
                                         [](double ms) { return fmt::format("{:.2f}", ms); });
                  return cells;
                });
  if (!bars.bars.empty() && bars.bars.size() <= kMaxBars) document.add(std::move(bars));
}

void add_cost_table(Document& document, const Answer& answer) {
  Strings fastest;
  const auto cells_of = [&](const Row& row) {
    if (!row.cost || !(row.can_run() || row.asked.observed_ms)) return Strings{};
    const decode::Cost& cost = *row.cost;
    Strings gains(names_of(decode::WhatIf::Kind{}).size(), kUnknown);
    for (const decode::WhatIf& what_if : cost.what_ifs) {
      gains.at(static_cast<std::size_t>(what_if.kind)) = format_change(what_if.gain);
      if (what_if.kind == decode::WhatIf::Kind::fastest_known)
        add_unique(fastest, what_if.curve->kernel.empty()
                                ? what_if.curve->origin
                                : fmt::format("{} ({})", what_if.curve->kernel, what_if.curve->origin));
    }
    gains.insert(gains.begin(), {cell(cost.share, format_percent), cell(cost.limit, name_of<decode::Limit>),
                                 cell(cost.link_utilization, format_percent)});
    return gains;
  };
  const bool of_ceiling = std::ranges::all_of(
      answer.rows, [](const Row& row) { return !row.cost || row.cost->whole == decode::Whole::ceiling; });
  add_row_table(
      document, answer,
      {.caption = fmt::format("The cost of communication, and how {} would change with another all-reduce",
                              of_ceiling ? "the ceiling" : "tokens/s"),
       .columns = {{"share"},
                   {"limit", "", kLeft},
                   long_title("link", "use"),
                   {"eager"},
                   long_title("fastest", "known"),
                   long_title("own", "kernel"),
                   long_title("half the", "latency"),
                   long_title("twice", "the GB/s"),
                   {"free"}}},
      cells_of);
  if (!fastest.empty())
    document.add(Paragraph{fmt::format("The fastest known: {}.", join_in_prose(fastest))});
}

Strings traffic_cells(const Row& row) {
  const bool needs_it =
      row.refusal && row.refusal->cause == decode::Refusal::Cause::expert_blocks && row.has_room();
  if (!row.expert_parallel || !(row.can_run() || needs_it)) return {};
  Strings cells;
  for (const decode::Traffic& way : {row.tensor_parallel.value(), *row.expert_parallel})
    cells.insert(cells.end(), {fmt::format("{}", way.collectives),
                               format_size(static_cast<Bytes>(way.sent_bytes)), format_number(way.comm_ms)});
  cells.emplace_back(name_of(row.expert_parallel->basis));
  return cells;
}

void add_bullets(Document& document, const char* heading, Strings items) {
  if (items.empty()) return;
  document.add(Heading{heading});
  document.add(Bullets{std::move(items)});
}

void add_conclusions(Document& document, const Answer& answer) {
  add_bullets(document, "In short", conclusions_of(answer));
  add_bullets(document, "Warnings", decode::warnings_on(answer));
}

}  // namespace

Document build_decode_report(const decode::Answer& answer, const Strings& remarks, ConclusionsAt place) {
  const decode::Question& question = answer.question;
  Document document{
      .title = fmt::format("{} ({} layers, hidden size {}){}", question.model.name, question.model.layers,
                           question.model.hidden,
                           question.system != nullptr ? fmt::format(" on {}", question.system->name) : "")};
  if (place == ConclusionsAt::start) {
    add_conclusions(document, answer);
    document.add(Heading{"Figures"});
  }
  add_ceiling_table(document, answer);
  add_own_kernel_table(document, answer);
  add_replay_table(document, answer);
  add_prediction_tables(document, answer);
  add_observation_table(document, answer);
  add_cost_table(document, answer);
  add_row_table(document, answer,
                {.caption = "A step's communication on one GPU, with tensor parallelism (TP) or with the "
                            "experts spread and attention split by request (EP)",
                 .columns = {long_title("TP: all-", "reduces"),
                             {"sent"},
                             {"ms"},
                             long_title("EP: all-", "to-alls"),
                             {"sent"},
                             {"ms"},
                             {"EP's basis", "", kLeft}}},
                traffic_cells);
  add_bullets(document, "Sources and limits", limits_of(answer, remarks));
  if (place == ConclusionsAt::end) add_conclusions(document, answer);
  return document;
}

}  // namespace commroof::report
