#include "report/serving_section.hpp"

#include <algorithm>

#include "analysis/server/ladder.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

using analysis::LoadLevel;

std::string describe_serving(const ServingRun& run) {
  const std::string model = run.model.value_or("");
  if (run.url && !run.source) return fmt::format("{} at {}", model, *run.url);
  return fmt::format("{}{}{}", model, model.empty() ? "" : " in ", run.source.value_or(Source{}).file);
}

/// Levels that are shown together.
struct LoadLevelGroup {
  std::string name;
  std::vector<LoadLevel> levels;
  bool mixes_files = false;
};

/// Files of one result each, as vLLM writes them, make one table.
std::vector<LoadLevelGroup> level_groups(const Result& result) {
  std::vector<LoadLevelGroup> groups;
  const ServingRun* last = nullptr;
  for (const ServingRun& run : result.serving) {
    if (run.points.empty()) continue;
    const bool joins = last != nullptr && run.tool && run.points.size() == 1 && last->points.size() == 1 &&
                       run.model == last->model;
    if (joins) {
      groups.back().name = run.model.value_or("Serving results");
      groups.back().mixes_files = true;
      groups.back().levels.push_back({&run, {&run.points.front()}});
    } else {
      groups.push_back({describe_serving(run), analysis::levels_of(run)});
    }
    last = &run;
  }
  return groups;
}

/// Gives half the range of the repeats' throughputs.
std::string spread_cell(const LoadLevel& level, const ServingPoint& typical) {
  std::vector<double> rates;
  for (const ServingPoint* point : level.clean()) {
    if (point->tok_s > 0) rates.push_back(*point->tok_s);
  }
  if (rates.size() < 2 || !(typical.tok_s > 0)) return kUnknown;
  return format_percent((std::ranges::max(rates) - std::ranges::min(rates)) / 2 / *typical.tok_s);
}

/// Adds a table with a row for each level, whose first cells name the level.
void add_level_table(Document& document, const LoadLevelGroup& group, Table table,
                     Strings (*cells_of)(const LoadLevel&)) {
  const bool has_rates = std::ranges::any_of(group.levels, [](const LoadLevel& level) {
    return level.points.front()->request_rate || !level.points.front()->concurrency;
  });
  table.columns.insert(table.columns.begin(),
                       {{"file", "", kLeft},
                        {"line"},
                        has_rates ? Table::Column{"load", "", kLeft} : Table::Column{"concurrency"}});
  bool has_figures = false;
  for (const LoadLevel& level : group.levels) {
    const ServingPoint& first = *level.points.front();
    const ServingRun& run = *level.run;
    const bool is_alone = !run.is_of_one_setup() && !group.mixes_files && group.levels.size() > 1;
    Strings cells = cells_of(level);
    has_figures =
        has_figures || std::ranges::any_of(cells, [](const std::string& one) { return one != kUnknown; });
    cells.insert(
        cells.begin(),
        {group.mixes_files ? std::string(split(run.source.value_or(Source{}).file, '/').back()) : kUnknown,
         is_alone ? cell(first.line) : kUnknown,
         has_rates ? analysis::describe_load(first) : cell(first.concurrency)});
    table.rows.push_back(std::move(cells));
    if (level.clean().size() < level.points.size()) table.mark_last_row_bad("failures");
  }
  if (has_figures) document.add_filled(std::move(table));
}

void add_throughput_table(Document& document, const LoadLevelGroup& group, std::string caption) {
  Table table{.caption = std::move(caption)};
  table.add_column_group("requests", {{"ok"}, {"failed"}});
  table.columns.push_back({"time", "s"});
  table.add_column_group("throughput", {{"", "tokens/s"}, {"", "±"}, {"", "requests/s"}});
  table.columns.push_back({"goodput", "requests/s"});
  add_level_table(document, group, std::move(table), [](const LoadLevel& level) {
    const analysis::Rung rung(level);
    const ServingPoint& point = rung.point;
    return Strings{cell(point.ok),
                   cell(point.failed),
                   cell(point.wall_s, format_number),
                   cell(point.tok_s, format_number) + (level.clean().empty() && point.tok_s ? "*" : ""),
                   spread_cell(level, point),
                   cell(rung.requests_per_s, format_number),
                   cell(point.goodput_rps, format_number)};
  });
}

void add_latency_table(Document& document, const LoadLevelGroup& group) {
  Table table;
  for (const char* name : {"TTFT, ms", "TPOT, ms", "ITL, ms", "latency, ms"})
    table.add_column_group(name, {{"p50"}, {"p99"}});
  add_level_table(document, group, std::move(table), [](const LoadLevel& level) {
    const ServingPoint point = level.typical();
    Strings cells;
    for (const Durations& times : {point.ttft, point.tpot, point.itl, point.latency}) {
      cells.push_back(times.p50_ms || !times.mean_ms ? cell(times.p50_ms, format_number)
                                                     : format_number(*times.mean_ms) + " mean");
      cells.push_back(cell(times.p99_ms, format_number));
    }
    return cells;
  });
}

void add_metrics_table(Document& document, const LoadLevelGroup& group) {
  Table table{.caption = "By the server's own metrics",
              .columns = {long_title("most", "running"),
                          long_title("mean", "waiting"),
                          long_title("most KV", "cache use"),
                          {"preemptions"}}};
  add_level_table(document, group, std::move(table), [](const LoadLevel& level) {
    const ServingPoint point = level.typical();
    return Strings{cell(point.server_running, format_whole), cell(point.server_waiting, format_whole),
                   cell(point.kv_cache_usage, format_percent), cell(point.preemptions, format_whole)};
  });
}

std::string remarks_on_levels(const std::vector<LoadLevelGroup>& groups) {
  Strings remarks{
      "Throughput counts the output tokens of all requests. TTFT is a request's time to its first token, "
      "TPOT its time per further token, and ITL the gap between two chunks of a stream."};
  for (const LoadLevelGroup& group : groups) {
    for (const LoadLevel& level : group.levels) {
      if (level.points.size() > 1)
        add_unique(remarks,
                   "Figures are medians over the repeats in which no request failed, and ± is half of their "
                   "range. Request counts are totals.");
      if (level.clean().empty() && level.typical().tok_s)
        add_unique(remarks,
                   "A throughput marked * counts only the requests that succeeded while others failed.");
      if (const auto ok = level.points.front()->ok; ok && *ok < kMinValuesForP99)
        add_unique(remarks,
                   fmt::format("A p99 needs {} requests in one repeat{}.", kMinValuesForP99,
                               level.run->method ? ", which --requests or --duration can give" : ""));
    }
  }
  return join(remarks, " ");
}

/// vLLM's benchmark states it only on request. It is 0 if unknown.
double request_latency_ms(const analysis::Rung& rung) {
  const ServingPoint& point = rung.point;
  const bool has_parts = point.ttft.typical_ms() && point.tpot.typical_ms() && rung.lengths.output;
  return point.latency.typical_ms().value_or(
      has_parts ? *point.ttft.typical_ms() + (*point.tpot.typical_ms() * (*rung.lengths.output - 1)) : 0);
}

/// Draws a line for each ladder. Unless the chart has latency on its horizontal axis, that axis is the
/// concurrency or the request rate, whichever the first ladder varies. Those of the other kind are left out.
void add_ladder_chart(Document& document, const std::vector<analysis::Ladder>& ladders, Chart chart,
                      std::optional<double> (*get)(const ServingPoint&)) {
  constexpr std::size_t kMaxSeries = 10;
  const bool is_over_load = chart.x_axis != Chart::XAxis::latency_us;
  for (const analysis::Ladder& ladder : ladders) {
    const auto axis =
        ladder.front().point.request_rate ? Chart::XAxis::request_rate : Chart::XAxis::concurrency;
    if (is_over_load && chart.series.empty()) chart.x_axis = axis;
    if (chart.series.size() == kMaxSeries || (is_over_load && chart.x_axis != axis)) continue;
    Chart::Series series{.label = describe_serving(*ladder.front().level.run), .colour = chart.series.size()};
    for (const analysis::Rung& rung : ladder) {
      const auto value = get(rung.point);
      const double x = is_over_load ? rung.load : 1e3 * request_latency_ms(rung);
      if (value > 0 && x > 0) series.marks.push_back({.x = x, .value = *value, .tooltip = rung.name()});
    }
    if (series.marks.size() > 1) chart.series.push_back(std::move(series));
  }
  if (!chart.series.empty()) document.add(std::move(chart));
}

void add_serving_charts(Document& document, const Result& result) {
  constexpr const char* kThroughput = "output tokens/s, all requests";
  const std::vector<analysis::Ladder> ladders = analysis::ladders_of(result);
  const auto throughput = [](const ServingPoint& point) { return point.tok_s; };
  add_ladder_chart(document, ladders,
                   {.name = "serving-throughput", .title = "Throughput", .value_label = kThroughput},
                   throughput);
  add_ladder_chart(
      document, ladders,
      {.name = "serving-ttft",
       .title = "Time to first token (TTFT)",
       .value_label = "TTFT at the median",
       .scale = Chart::Scale::log_time},
      [](const ServingPoint& point) { return std::optional(1e3 * point.ttft.typical_ms().value_or(0)); });
  add_ladder_chart(document, ladders,
                   {.name = "serving-tpot", .title = "Time per output token (TPOT)", .value_label = "ms"},
                   [](const ServingPoint& point) { return point.tpot.typical_ms(); });
  add_ladder_chart(document, ladders,
                   {.name = "serving-tradeoff",
                    .title = "Throughput against latency",
                    .subtitle = "Each point is a level of load. Up and left is better.",
                    .value_label = kThroughput,
                    .x_axis = Chart::XAxis::latency_us},
                   throughput);
}

}  // namespace

std::string describe_servers(const Result& result) {
  return result.serving.size() == 1 ? describe_serving(result.serving.front()) : "Serving results";
}

void add_serving_section(Document& document, const Result& result) {
  const std::vector<LoadLevelGroup> groups = level_groups(result);
  if (groups.empty()) return;
  for (const LoadLevelGroup& group : groups) {
    std::string caption = group.name == document.title ? "" : group.name;
    const analysis::Lengths lengths = analysis::lengths_of(group.levels.back());
    if (!group.levels.front().run->tool && lengths.input && lengths.output) {
      caption += fmt::format(
          "{}A request had {:.0f} input and {:.0f} output tokens on average, by the server's count.",
          caption.empty() ? "" : ". ", *lengths.input, *lengths.output);
    }
    add_throughput_table(document, group, std::move(caption));
    add_latency_table(document, group);
    add_metrics_table(document, group);
  }
  document.add(Paragraph{remarks_on_levels(groups)});
  add_serving_charts(document, result);
}

}  // namespace commroof::report
