#include "report/comparison_report.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "report/wording.hpp"

namespace commroof::report {
namespace {

using comparison::Direction;
using comparison::RegressionGate;
using comparison::TimeChange;

constexpr const char* kWhatCounts =
    "A change counts if it is at least 1% and its interval excludes 0. The 95% confidence covers all "
    "intervals at once.";

/// Ends the table's last row with the estimate, its interval and its direction.
void add_change_cells(Table& table, const TimeChange& change) {
  Strings& row = table.rows.back();
  row.insert(row.end(), {format_change(change.change), format_interval(change),
                         std::string(change.direction < Direction::mixed ? name_of(change.direction) : "")});
  if (change.direction == Direction::slower) table.mark_last_row_bad();
}

Table change_table(const comparison::SeriesComparison& series, bool all_sizes) {
  Table table{.caption = fmt::format("{} ({} in A, {} in B)", comparison::describe_with_placement(series),
                                     counted(series.a_processes, "process"), series.b_processes),
              .columns = {{"size", "", kLeft}}};
  table.add_column_group("time", {{"A", "µs"}, {"B", "µs"}});
  table.add_column_group("change in time", {{"estimate"}, {"interval"}, {"B is", "", kLeft}});
  for (const TimeChange& size : series.changes.sizes) {
    const bool stands_out =
        size.direction < Direction::mixed && size.direction != series.changes.overall().direction;
    if (!all_sizes && !stands_out && !series.changes.ranges.empty()) continue;
    table.rows.push_back({format_size(size.from_bytes), format_number(size.a_us), format_number(size.b_us)});
    add_change_cells(table, size);
  }
  for (const TimeChange& range : series.changes.ranges) {
    table.rows.push_back({comparison::describe_range(range), "", ""});
    add_change_cells(table, range);
  }
  return table;
}

Table slower_host_table(const comparison::SeriesComparison& series) {
  constexpr std::size_t kMaxRows = 12;
  const std::size_t count = series.slower_hosts.size();
  Table table{.caption = "These hosts take longer than they did in A.",
              .columns = {{"host", "", kLeft}, {"sizes", "", kLeft}}};
  if (count > kMaxRows)
    table.caption += fmt::format(" They are the worst {} of {}; --json lists all.", kMaxRows, count);
  table.add_column_group("change in time", {{"estimate"}, {"at least"}});
  for (const comparison::HostChange& host : std::span(series.slower_hosts).first(std::min(count, kMaxRows))) {
    table.rows.push_back({name_some(host.hosts), comparison::describe_range({host.from_bytes, host.to_bytes}),
                          format_change(host.change), format_change(host.low)});
    table.mark_last_row_bad("slower");
  }
  return table;
}

/// Gives what follows "B is slower than A": what a reader would not learn from the first table, or what the
/// noise could hide.
std::string verdict_detail(const comparison::SweepComparison& comparison) {
  const auto& all = comparison.series;
  if (comparison.verdict == Direction::no_difference) {
    double undetected = 0;
    for (const comparison::SeriesComparison& series : all) {
      const TimeChange& overall = series.changes.overall();
      undetected = std::max({undetected, overall.high.value_or(0), -overall.low.value_or(0)});
    }
    return fmt::format(", but the noise could hide one of up to {} overall", format_percent(undetected));
  }
  if (comparison.verdict != Direction::slower) return "";
  if (std::ranges::none_of(all,
                           [](const auto& series) { return series.changes.direction == Direction::slower; }))
    return " on " + name_some(comparison.slower_hosts());
  const auto first = std::ranges::find(all, Direction::slower, &comparison::SeriesComparison::verdict);
  return first->placement == all.front().placement ? "" : " in place";
}

std::string verdict_detail(const comparison::ServingComparison& comparison) {
  if (comparison.levels.empty()) return ", because no load level has a usable metric on both sides";
  std::array<Strings, 2> metrics;  // Those that got better, and worse.
  for (const auto* levels : {&comparison.levels, &comparison.latencies}) {
    for (const comparison::LevelComparison& level : *levels) {
      if (level.change.direction < Direction::mixed)
        add_unique(metrics.at(level.change.direction == Direction::slower ? 1 : 0),
                   describe_metric(level.metric));
    }
  }
  // Together, the levels can show a change that none shows alone.
  if (comparison.overall && comparison.overall->direction < Direction::mixed)
    add_unique(metrics.at(comparison.overall->direction == Direction::slower ? 1 : 0),
               describe_metric(comparison.levels.front().metric));
  Strings parts;
  if (!metrics[1].empty()) parts.push_back(join_in_prose(metrics[1]) + " got worse");
  if (!metrics[0].empty()) parts.push_back(join_in_prose(metrics[0]) + " got better");
  return parts.empty() ? "" : ": " + join(parts, ", and ");
}

Banner verdict_banner(const auto& comparison) {
  using enum Banner::Tone;
  constexpr std::array<std::pair<Banner::Tone, std::string_view>, 7> kByDirection{
      {{good, "B is faster than A"},
       {bad, "B is slower than A"},
       {bad, "B is faster than A in some cases and slower in others"},
       {good, "No difference between A and B was found"},
       {unknown, "There are too few repeats to tell a change from noise"},
       {unknown, "A and B ran with different numbers of ranks or nodes, so they did different work"},
       {bad, "B computed wrong values, so its times do not count"}}};
  const auto& [tone, sentence] = kByDirection.at(static_cast<std::size_t>(comparison.verdict));
  const bool is_broken = !comparison.defects_of_b.empty() && comparison.verdict < Direction::different_shapes;
  return {is_broken ? bad : tone,
          fmt::format("Verdict: {}{}", name_of(comparison.verdict),
                      is_broken ? ", but B is incomplete or broken" : ""),
          fmt::format("{}{}.", sentence, verdict_detail(comparison))};
}

/// `unit` is the unit of evidence, and `scope` says what the gate's upper bound covers.
Banner gate_banner(const RegressionGate& gate, std::string_view unit, std::string_view scope) {
  constexpr int kMaxPracticalRuns = 100;
  constexpr std::array kToneByOutcome{Banner::Tone::good, Banner::Tone::unknown, Banner::Tone::bad};
  std::string text = fmt::format("B is allowed to be at most {:g}% slower than A.", 100 * gate.allowed);
  if (gate.outcome == RegressionGate::Outcome::failed) {
    text += " It fails for these reasons:";
  } else if (gate.outcome == RegressionGate::Outcome::undecided) {
    text +=
        fmt::format(" The data do not show that, so B does not pass. About {} {}s per side would decide it.",
                    gate.runs_needed.value(), unit);
    if (gate.runs_needed > kMaxPracticalRuns)
      text +=
          " It may be quicker to reduce the noise: look for other work on the machine, and for different "
          "setups within a side.";
  } else if (gate.upper_bound) {
    text += fmt::format(" The data rule out a slowdown of more than {} {}, each with 95% confidence.",
                        format_percent(std::max(*gate.upper_bound, gate.allowed)), scope);
  } else {
    text += fmt::format(" It passes on the estimates alone, since one {} per side does not show the noise.",
                        unit);
  }
  return {kToneByOutcome.at(static_cast<std::size_t>(gate.outcome)),
          fmt::format("Gate: {}", name_of(gate.outcome)), text, gate.failures};
}

/// B's defects are listed once: by the gate if there is one, and otherwise under the verdict.
Document start_comparison(const auto& comparison, const std::optional<RegressionGate>& gate,
                          std::string_view unit, std::string_view scope) {
  Banner verdict = verdict_banner(comparison);
  if (!gate) verdict.reasons = comparison.defects_of_b;
  Document document{.blocks = {verdict}};
  if (gate) document.add(gate_banner(*gate, unit, scope));
  return document;
}

/// Turns a change in time into one of the metric, so that less throughput has a minus sign.
TimeChange as_measured(TimeChange change, comparison::ServingMetric metric) {
  if (metric != comparison::ServingMetric::tok_s) return change;
  const auto inverse = [](double of_time) { return (1 / std::max(1 + of_time, 1e-9)) - 1; };
  change.change = inverse(change.change);
  if (change.low && change.high)
    std::tie(change.low, change.high) = std::pair(inverse(*change.high), inverse(*change.low));
  return change;
}

Table level_change_table(const comparison::ServingComparison& comparison) {
  Table table{.columns = {{"load", "", kLeft}, {"metric", "", kLeft}}};
  table.add_column_group("median", {{"A"}, {"B"}});
  table.add_column_group("repeats", {{"A"}, {"B"}});
  table.add_column_group("change", {{"estimate"}, {"interval"}, {"B is", "", kLeft}});
  const auto name_with_unit = [](comparison::ServingMetric metric) {
    return metric == comparison::ServingMetric::tok_s ? "tokens/s"
                                                      : fmt::format("{} ms", describe_metric(metric));
  };
  const auto add_level = [&](const comparison::LevelComparison& level) {
    table.rows.push_back({level.load, (level.is_mean ? "mean " : "") + name_with_unit(level.metric),
                          format_number(level.a), format_number(level.b), std::to_string(level.a_repeats),
                          std::to_string(level.b_repeats)});
    add_change_cells(table, as_measured(level.change, level.metric));
  };
  std::ranges::for_each(comparison.levels, add_level);
  if (comparison.overall) {
    const comparison::ServingMetric first = comparison.levels.front().metric;
    const bool is_one_metric =
        std::ranges::all_of(comparison.levels, [&](const auto& level) { return level.metric == first; });
    table.rows.push_back({"median level", is_one_metric ? name_with_unit(first) : "time", "", "", "", ""});
    add_change_cells(table, is_one_metric ? as_measured(*comparison.overall, first) : *comparison.overall);
  }
  std::ranges::for_each(comparison.latencies, add_level);
  return table;
}

bool has_one_configuration(const comparison::SweepComparison& comparison) {
  return std::ranges::all_of(comparison.series, [&](const comparison::SeriesComparison& series) {
    return series.name == comparison.series.front().name;
  });
}

void add_setup_differences(Document& document, const comparison::SweepComparison& comparison) {
  Table differing{.caption = "The setups differ in these ways.",
                  .columns = {{"", "", kLeft}, {"A", "", kLeft}, {"B", "", kLeft}}};
  Strings same;
  Strings unknown;
  for (const auto& [name, a, b] : comparison.setup) {
    const bool is_one_value = a && !contains(*a, ", ") && !contains(*a, " from ");
    if (name == "library" && is_one_value && a == b) {
      document.add(Paragraph{fmt::format("The {} version is the same on both sides: {}.",
                                         a->substr(0, a->rfind(' ')), a->substr(a->rfind(' ') + 1))});
    } else if (a && a == b) {
      same.push_back(name);
    } else if (a.value_or("").empty() && b.value_or("").empty()) {
      unknown.push_back(name == "library" ? "library's version" : name);
    } else {
      differing.rows.push_back({name, a.value_or("unknown"), b.value_or("unknown")});
    }
  }
  std::set<Strings> listed;  // Both placements mostly make the same choice.
  const bool is_one = has_one_configuration(comparison);
  for (const comparison::SeriesComparison& series : comparison.series) {
    for (const auto& [sizes, a, b] : series.choices) {
      const Strings row{fmt::format("{} at {}", is_one ? "algorithm" : series.name, sizes), a.value(),
                        b.value()};
      if (listed.insert(row).second) differing.rows.push_back(row);
    }
  }
  if (!differing.rows.empty()) document.add(std::move(differing));
  document.add(Paragraph{fmt::format(
      "A and B have the same {}.{}", join_in_prose(same),
      unknown.empty() ? "" : fmt::format(" The inputs do not record the {}.", join_in_prose(unknown)))});
}

}  // namespace

Document build_comparison(const comparison::SweepComparison& comparison,
                          const std::optional<RegressionGate>& gate, bool all_sizes) {
  Document document = start_comparison(comparison, gate, "run",
                                       "over each whole sweep and over its small, middle and large sizes");
  std::string advice =
      fmt::format("{} A row for a range of sizes gives the median change over them.", kWhatCounts);
  if (comparison.series.empty())
    advice = "Run both with the same ranks and nodes, or overlay their curves with commroof report.";
  if (comparison.verdict == Direction::unknown_noise)
    advice =
        "The same setup often drifts between runs by 8% at small sizes and 1% at large ones. Give each side "
        "a folder of several runs, or run a study with more repeats.";
  document.add(Paragraph{advice});
  const bool is_one = has_one_configuration(comparison);
  for (const comparison::SeriesComparison& series : comparison.series) {
    const comparison::SeriesComparison& first = comparison.series.front();
    const bool differs_from_first = &series == &first || series.verdict != first.verdict;
    document.add_filled(change_table(series, all_sizes || (is_one && differs_from_first)));
    if (!series.is_slower_on_every_host) document.add_filled(slower_host_table(series));
  }
  add_setup_differences(document, comparison);
  if (!comparison.remarks.empty()) document.add(Bullets{comparison.remarks});
  return document;
}

Document build_comparison(const comparison::ServingComparison& comparison,
                          const std::optional<RegressionGate>& gate, bool /*all_sizes*/) {
  Document document = start_comparison(comparison, gate, "repeat", "in the metrics below");
  if (!comparison.levels.empty()) {
    document.add(
        Paragraph{comparison.verdict == Direction::unknown_noise
                      ? "Measure each load level several times. commroof load repeats each five times."
                      : fmt::format("{} The change is that of the repeats' geometric mean. Repeats against "
                                    "one server do not show how much it varies between restarts.",
                                    kWhatCounts)});
    document.add_filled(level_change_table(comparison));
  }
  if (!comparison.remarks.empty()) document.add(Bullets{comparison.remarks});
  return document;
}

}  // namespace commroof::report
