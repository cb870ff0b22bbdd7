#include "report/serving_section.hpp"

#include <algorithm>

#include "analysis/serving.hpp"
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

Table level_table(const LoadLevelGroup& group) {
  const bool has_rates = std::ranges::any_of(group.levels, [](const LoadLevel& level) {
    return level.points.front()->request_rate || !level.points.front()->concurrency;
  });
  Table table{.columns = {{"file", "", kLeft},
                          {"line"},
                          has_rates ? Table::Column{"load", "", kLeft} : Table::Column{"concurrency"}}};
  table.add_column_group("requests", {{"ok"}, {"failed"}});
  table.columns.push_back({"wall", "s"});
  table.add_column_group("throughput", {{"", "tokens/s"}, {"", "±"}});
  table.add_column_group("request latency", {{"mean", "ms"}, {"p50", "ms"}, {"p99", "ms"}});
  table.columns.insert(table.columns.end(), {{"TTFT", "ms"}, {"TPOT", "ms"}});
  for (const LoadLevel& level : group.levels) {
    const ServingPoint point = level.typical();
    const ServingRun& run = *level.run;
    const bool is_alone = !run.is_of_one_setup() && !group.mixes_files && group.levels.size() > 1;
    table.rows.push_back(
        {group.mixes_files ? std::string(split(run.source.value_or(Source{}).file, '/').back()) : kUnknown,
         is_alone ? cell(point.line) : kUnknown,
         has_rates ? analysis::describe_load(*level.points.front()) : cell(point.concurrency), cell(point.ok),
         cell(point.failed), cell(point.wall_s, format_number),
         cell(point.tok_s, format_number) + (level.clean().empty() && point.tok_s ? "*" : ""),
         spread_cell(level, point), cell(point.latency.mean_ms, format_number),
         cell(point.latency.p50_ms, format_number), cell(point.latency.p99_ms, format_number),
         cell(point.ttft.typical_ms(), format_number), cell(point.tpot.typical_ms(), format_number)});
    if (point.failed > 0) table.mark_last_row_bad("failures");
  }
  table.drop_empty_columns();
  return table;
}

std::string remarks_on_levels(const std::vector<LoadLevelGroup>& groups) {
  Strings remarks{
      "Throughput counts the output tokens of all requests. TTFT is a typical request's time to its first "
      "token, and TPOT its time per further token."};
  for (const LoadLevelGroup& group : groups) {
    for (const LoadLevel& level : group.levels) {
      if (level.points.size() > 1) {
        add_unique(remarks,
                   "Figures are medians over the repeats in which no request failed, and ± is half of their "
                   "range. Request counts are totals.");
      }
      if (level.clean().empty() && level.typical().tok_s)
        add_unique(remarks,
                   "A throughput marked * counts only the requests that succeeded while others failed.");
    }
  }
  return join(remarks, " ");
}

/// Returns nothing if a concurrency comes twice, since the levels are then of several setups.
template <class Get>
std::optional<Chart::Series> series_over_concurrency(const LoadLevelGroup& group, std::size_t colour,
                                                     Get get) {
  Chart::Series series{.label = group.name, .colour = colour};
  for (const LoadLevel& level : group.levels) {
    const ServingPoint point = level.typical();
    const std::optional<double> value = get(point);
    if (!point.concurrency || !(value > 0)) continue;
    series.marks.push_back(
        {.x = static_cast<double>(*point.concurrency),
         .value = *value,
         .tooltip = fmt::format("{}: {}", analysis::describe_load(point), format_number(*value))});
  }
  std::ranges::sort(series.marks, {}, &Chart::Mark::x);
  const bool repeats = std::ranges::adjacent_find(series.marks, {}, &Chart::Mark::x) != series.marks.end();
  return series.marks.size() > 1 && !repeats ? std::optional(std::move(series)) : std::nullopt;
}

template <class Get>
void add_concurrency_chart(Document& document, const std::vector<LoadLevelGroup>& groups, Chart chart,
                           Get get) {
  constexpr std::size_t kMaxSeries = 10;
  chart.x_axis = Chart::XAxis::concurrency;
  for (std::size_t i = 0; i < std::min(groups.size(), kMaxSeries); ++i) {
    if (auto series = series_over_concurrency(groups[i], i, get)) chart.series.push_back(std::move(*series));
  }
  if (!chart.series.empty()) document.add(std::move(chart));
}

}  // namespace

std::string describe_servers(const Result& result) {
  return result.serving.size() == 1 ? describe_serving(result.serving.front()) : "Serving results";
}

void add_serving_section(Document& document, const Result& result) {
  const std::vector<LoadLevelGroup> groups = level_groups(result);
  if (groups.empty()) return;
  for (const LoadLevelGroup& group : groups) {
    Table table = level_table(group);
    if (group.name != document.title) table.caption = group.name;
    const analysis::Lengths lengths = analysis::lengths_of(group.levels.front());
    if (!group.levels.front().run->tool && lengths.input && lengths.output) {
      table.caption +=
          fmt::format("{}Each request had {:.0f} input and {:.0f} output tokens, by the server's count.",
                      table.caption.empty() ? "" : ". ", *lengths.input, *lengths.output);
    }
    document.add(std::move(table));
  }
  document.add(Paragraph{remarks_on_levels(groups)});
  add_concurrency_chart(
      document, groups,
      {.name = "serving-throughput", .title = "Throughput", .value_label = "output tokens/s, all requests"},
      [](const ServingPoint& point) { return point.tok_s; });
  add_concurrency_chart(
      document, groups,
      {.name = "serving-tpot", .title = "Time per output token (TPOT)", .value_label = "ms"},
      [](const ServingPoint& point) { return point.tpot.typical_ms(); });
}

}  // namespace commroof::report
