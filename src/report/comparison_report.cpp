#include "report/comparison_report.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <tuple>

#include "report/wording.hpp"

namespace commroof::report {
namespace {

using comparison::Direction;
using comparison::Gate;
using comparison::TimeChange;

constexpr const char* kWhatCounts =
    "All intervals hold together with 95% confidence. A change counts if its interval leaves out 0 and it is "
    "at least 1%.";

std::string direction_cell(Direction direction) {
  return direction == Direction::faster || direction == Direction::slower ? std::string(name_of(direction))
                                                                          : kUnknown;
}

Table change_table(const comparison::SeriesComparison& series, bool with_sizes) {
  Table table{.caption = fmt::format("{}; {} against {}", comparison::describe_with_placement(series),
                                     counted(static_cast<std::uint64_t>(series.a_processes), "process"),
                                     series.b_processes),
              .columns = {{"size", "", kLeft},
                          {"A", "µs"},
                          {"B", "µs"},
                          long_title("change", "in time"),
                          {"interval"},
                          {"B is", "", kLeft}}};
  const auto add = [&](const TimeChange& change, bool is_range) {
    table.rows.push_back({comparison::describe_range(change),
                          is_range ? kUnknown : format_number(change.a_us),
                          is_range ? kUnknown : format_number(change.b_us), format_change(change.change),
                          format_interval(change), direction_cell(change.direction)});
  };
  for (const TimeChange& change : series.changes.sizes) {
    const bool stands_alone = direction_cell(change.direction) != kUnknown &&
                              change.direction != series.changes.overall().direction;
    if (with_sizes || stands_alone || series.changes.ranges.empty()) add(change, false);
  }
  for (const TimeChange& change : series.changes.ranges) add(change, true);
  table.drop_empty_columns();
  return table;
}

Table slower_host_table(const comparison::SeriesComparison& series) {
  constexpr std::size_t kMaxRows = 12;
  const std::size_t count = series.slower_hosts.size();
  Table table{
      .caption =
          count > kMaxRows
              ? fmt::format("The worst {} of the {} hosts that got slower; --json lists all", kMaxRows, count)
              : "Hosts that got slower, each against its own time in A",
      .columns = {{"host", "", kLeft}, {"sizes", "", kLeft}, long_title("change", "in time"), {"at least"}}};
  for (const comparison::HostChange& host : std::span(series.slower_hosts).first(std::min(count, kMaxRows))) {
    table.rows.push_back({name_some(host.hosts), comparison::describe_range({host.from_bytes, host.to_bytes}),
                          format_change(host.change), format_change(host.low)});
  }
  return table;
}

double largest_unseen(const comparison::Comparison& comparison) {
  double largest = 0;
  for (const comparison::SeriesComparison& series : comparison.series) {
    const TimeChange& all = series.changes.overall();
    largest = std::max({largest, all.high.value_or(0), -all.low.value_or(0)});
  }
  return largest;
}

std::string explain_verdict(const comparison::Comparison& comparison) {
  if (comparison.verdict == Direction::different_shapes) {
    return "Other ranks or nodes do other work, so neither side is faster or slower. Run both with the same "
           "ranks and nodes, or see their curves side by side with commroof report.";
  }
  if (comparison.verdict == Direction::unknown_noise) {
    return "The noise is unknown, because there are too few processes to tell a change from drift. Drift is "
           "often 8% at small sizes and 1% at large ones. Give each side a folder of several runs, or run a "
           "study with more repeats.";
  }
  std::string text = kWhatCounts;
  if (comparison.verdict != Direction::no_difference) return text;
  return text + fmt::format(" A change of up to {} over all sizes could have gone unseen.",
                            format_percent(largest_unseen(comparison)));
}

/// `detail` goes before the full stop.
std::string title_of(Direction verdict, const std::string& detail) {
  constexpr std::array<std::string_view, 6> kVerdicts{"B is faster",
                                                      "B is slower",
                                                      "B is faster in places and slower in others",
                                                      "No difference was found",
                                                      "The changes may or may not be noise",
                                                      "A and B ran with different numbers of ranks or nodes"};
  return fmt::format("Verdict: {}. {}{}.", name_of(verdict), kVerdicts.at(static_cast<std::size_t>(verdict)),
                     detail);
}

/// What a reader would not take from the verdict and the first table.
std::string verdict_detail(const comparison::Comparison& comparison) {
  constexpr double kWorthAWarning = 0.1;
  const bool sounds_good =
      comparison.verdict == Direction::no_difference || comparison.verdict == Direction::faster;
  if (sounds_good && !comparison.defects_of_b.empty()) return ", but B is incomplete or broken";
  if (comparison.verdict == Direction::no_difference && largest_unseen(comparison) > kWorthAWarning)
    return fmt::format(", but the noise could hide one of {}", format_percent(largest_unseen(comparison)));
  if (comparison.verdict != Direction::slower) return "";
  const auto is_slower = [](const comparison::SeriesComparison& series) {
    return series.verdict == Direction::slower;
  };
  const auto is_slower_as_a_whole = [](const comparison::SeriesComparison& series) {
    return series.changes.direction == Direction::slower;
  };
  if (std::ranges::none_of(comparison.series, is_slower_as_a_whole))
    return " on " + name_some(comparison.slower_hosts());
  const Placement first = std::ranges::find_if(comparison.series, is_slower)->placement;
  return first == comparison.series.front().placement ? "" : " in place";
}

std::string verdict_detail(const comparison::ServingComparison& comparison) {
  std::array<Strings, 2> measures;  // Those that got better, and worse.
  for (const auto* levels : {&comparison.levels, &comparison.latencies}) {
    for (const comparison::LevelComparison& level : *levels) {
      if (level.change.direction < Direction::mixed)
        add_unique(measures.at(level.change.direction == Direction::slower ? 1 : 0),
                   describe_measure(level.measure));
    }
  }
  Strings parts;
  if (!measures[1].empty()) parts.push_back(join_in_prose(measures[1]) + " got worse");
  if (!measures[0].empty()) parts.push_back(join_in_prose(measures[0]) + " got better");
  return parts.empty() ? "" : ": " + join(parts, ", and ");
}

struct GateWords {
  std::string_view unit;  ///< Of evidence.
  std::string_view scope;
};

std::string explain_gate(const Gate& gate, GateWords words) {
  const auto [unit, scope] = words;
  if (gate.outcome == Gate::Outcome::failed) return ":";
  if (gate.outcome == Gate::Outcome::undecided) {
    constexpr int kTooMany = 100;
    return fmt::format(
        ", so B does not pass. About {} {}s a side would decide it.{}", gate.runs_needed.value(), unit,
        gate.runs_needed > kTooMany ? " It may be quicker to remove the scatter: look for other "
                                      "work on the machine, and for different setups within a side."
                                    : "");
  }
  if (!gate.upper_bound)
    return fmt::format(". That rests on the estimates alone, since one {} a side does not show the noise.",
                       unit);
  return fmt::format(
      ". The data rule out a slowdown of more than {} {}, each with 95% confidence on its own.",
      format_percent(std::max(*gate.upper_bound, gate.allowed)), scope);
}

void add_gate(Document& document, const std::optional<Gate>& gate, GateWords words) {
  if (!gate) return;
  document.add(Paragraph{fmt::format("The gate of {:g}% is {}{}", 100 * gate->allowed, name_of(gate->outcome),
                                     explain_gate(*gate, words))});
  if (!gate->failures.empty()) document.add(Bullets{gate->failures});
}

/// A gate has listed the defects already.
void add_remarks(Document& document, Strings remarks, const Strings& defects,
                 const std::optional<Gate>& gate) {
  if (!gate) remarks.insert(remarks.begin(), defects.begin(), defects.end());
  if (!remarks.empty()) document.add(Bullets{std::move(remarks)});
}

/// In the measure's own direction, so that less throughput has a minus sign.
TimeChange as_measured(TimeChange change, comparison::Measure measure) {
  if (measure != comparison::Measure::tok_s) return change;
  const auto inverse = [](double of_time) { return (1 / std::max(1 + of_time, 1e-9)) - 1; };
  change.change = inverse(change.change);
  if (change.low && change.high)
    std::tie(change.low, change.high) = std::pair(inverse(*change.high), inverse(*change.low));
  return change;
}

Table level_table(const comparison::ServingComparison& comparison) {
  Table table{.columns = {{"load", "", kLeft},
                          {"figure", "", kLeft},
                          {"A"},
                          {"B"},
                          {"repeats"},
                          {"change"},
                          {"interval"},
                          {"B is", "", kLeft}}};
  const auto figure_of = [](comparison::Measure measure) {
    return measure == comparison::Measure::tok_s ? "tokens/s"
                                                 : fmt::format("{} ms", describe_measure(measure));
  };
  const auto add = [&](Strings row, const TimeChange& change, comparison::Measure measure) {
    const TimeChange shown = as_measured(change, measure);
    row.insert(row.end(),
               {format_change(shown.change), format_interval(shown), direction_cell(shown.direction)});
    table.rows.push_back(std::move(row));
  };
  const auto add_level = [&](const comparison::LevelComparison& level) {
    add({level.load_in_prose, (level.is_mean ? "mean " : "") + figure_of(level.measure),
         format_number(level.a), format_number(level.b),
         fmt::format("{}, {}", level.a_repeats, level.b_repeats)},
        level.change, level.measure);
  };
  std::ranges::for_each(comparison.levels, add_level);
  if (comparison.overall) {
    const comparison::Measure first = comparison.levels.front().measure;
    const bool is_one_figure =
        std::ranges::all_of(comparison.levels, [&](const auto& level) { return level.measure == first; });
    add({"all loads", is_one_figure ? figure_of(first) : "time", "", "", ""}, *comparison.overall,
        is_one_figure ? first : comparison::Measure::latency_ms);
  }
  std::ranges::for_each(comparison.latencies, add_level);
  return table;
}

bool has_one_configuration(const comparison::Comparison& comparison) {
  return std::ranges::all_of(comparison.series, [&](const comparison::SeriesComparison& series) {
    return series.name == comparison.series.front().name;
  });
}

void add_circumstances(Document& document, const comparison::Comparison& comparison) {
  Table differing{.caption = "What else differs",
                  .columns = {{"", "", kLeft}, {"A", "", kLeft}, {"B", "", kLeft}}};
  Strings same;
  Strings unknown;
  for (const auto& [name, a, b] : comparison.circumstances) {
    const bool is_one_value = a && !contains(*a, ", ") && !contains(*a, " from ");
    if (name == "library" && is_one_value && a == b) {
      document.add(Paragraph{fmt::format("The {} version is the same on both sides: {}.",
                                         a->substr(0, a->rfind(' ')), a->substr(a->rfind(' ') + 1))});
    } else if (a && a == b) {
      same.push_back(name);
    } else if (a.value_or("").empty() && b.value_or("").empty()) {
      unknown.push_back(name);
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
  document.add(Paragraph{
      fmt::format("Also the same: {}.{}", join_in_prose(same),
                  unknown.empty() ? "" : fmt::format(" Not recorded: {}.", join_in_prose(unknown)))});
}

}  // namespace

Document build_comparison(const comparison::Comparison& comparison, const std::optional<Gate>& gate,
                          bool with_sizes) {
  Document document{.title = title_of(comparison.verdict, verdict_detail(comparison))};
  add_gate(document, gate, {"run", "over a whole sweep, and over its small, middle and large sizes"});
  document.add(Paragraph{explain_verdict(comparison)});
  const bool is_one = has_one_configuration(comparison);
  for (const comparison::SeriesComparison& series : comparison.series) {
    const comparison::SeriesComparison& first = comparison.series.front();
    const bool is_news = &series == &first || series.verdict != first.verdict;
    document.add(change_table(series, with_sizes || (is_one && is_news)));
    if (!series.is_slower_on_every_host) document.add_filled(slower_host_table(series));
  }
  add_circumstances(document, comparison);
  add_remarks(document, comparison.remarks, comparison.defects_of_b, gate);
  return document;
}

Document build_comparison(const comparison::ServingComparison& comparison, const std::optional<Gate>& gate) {
  Document document{.title = title_of(comparison.verdict, verdict_detail(comparison))};
  if (comparison.levels.empty())
    document.title = fmt::format("Verdict: {}. No level can be judged.", name_of(comparison.verdict));
  if (comparison.failed_in_b > 0)
    document.title += fmt::format(" But {} of B failed.", counted(comparison.failed_in_b, "request"));
  add_gate(document, gate, {"repeat", "in each figure below"});
  if (!comparison.levels.empty()) {
    document.add(Paragraph{
        comparison.verdict == Direction::unknown_noise
            ? "The noise is unknown, because there are too few repeats to tell a change from chance. "
              "commroof load repeats each level five times."
            : fmt::format(
                  "{} A and B are medians over the repeats, and the change is between their geometric means. "
                  "Repeats against one server do not show how much it differs from one start to the next.",
                  kWhatCounts)});
    document.add_filled(level_table(comparison));
  }
  add_remarks(document, comparison.remarks, comparison.defects_of_b, gate);
  return document;
}

}  // namespace commroof::report
