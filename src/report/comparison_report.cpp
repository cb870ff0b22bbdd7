#include "report/comparison_report.hpp"

#include <algorithm>
#include <cmath>

#include "report/wording.hpp"

namespace commroof::report {
namespace {

using analysis::Change;
using analysis::Direction;

constexpr const char* kWhatCounts =
    "All intervals hold together with 95% confidence. A change counts if its interval leaves out 0 and it is "
    "at least 1%.";

std::string direction_cell(Direction direction) {
  return direction == Direction::faster || direction == Direction::slower ? std::string(name_of(direction))
                                                                          : kUnknown;
}

Table change_table(const analysis::SeriesComparison& series, bool with_sizes) {
  Table table{.caption = textf("{}, {}; {} against {}", series.name, in_prose(series.placement),
                               counted(static_cast<std::uint64_t>(series.a_processes), "process"),
                               series.b_processes),
              .columns = {{"size", "", kLeft},
                          {"A", "µs"},
                          {"B", "µs"},
                          long_title("change", "in time"),
                          {"interval"},
                          {"B is", "", kLeft}}};
  const auto add = [&](const Change& change, bool is_range) {
    table.rows.push_back({analysis::describe_range(change), is_range ? kUnknown : format_number(change.a_us),
                          is_range ? kUnknown : format_number(change.b_us), format_change(change.change),
                          format_interval(change), direction_cell(change.direction)});
  };
  for (const Change& change : series.changes.sizes) {
    const bool stands_alone = direction_cell(change.direction) != kUnknown &&
                              change.direction != series.changes.overall().direction;
    if (with_sizes || stands_alone || series.changes.ranges.empty()) add(change, false);
  }
  for (const Change& change : series.changes.ranges) add(change, true);
  table.drop_empty_columns();
  return table;
}

std::string explain_verdict(const analysis::Comparison& comparison) {
  if (comparison.verdict == Direction::unknown_noise) {
    return "The noise is unknown: so few processes cannot tell a change from drift, which is often 8% at "
           "small sizes and 1% at "
           "large ones. Put several runs of each side in a folder each, or run a study with more repeats.";
  }
  std::string text = kWhatCounts;
  if (comparison.verdict != Direction::no_difference) return text;
  double hidden = 0;
  for (const analysis::SeriesComparison& series : comparison.series) {
    const Change& all = series.changes.overall();
    hidden = std::max({hidden, all.high.value_or(0), -all.low.value_or(0)});
  }
  return text + textf(" A change of up to {} over all sizes could have gone unseen.", format_percent(hidden));
}

std::string title_of(Direction verdict) {
  constexpr std::array<std::string_view, 5> kVerdicts{
      "B is faster.", "B is slower.", "B is faster in places and slower in others.",
      "No difference was found.", "The changes may or may not be noise."};
  return textf("Verdict: {}. {}", name_of(verdict), kVerdicts.at(static_cast<std::size_t>(verdict)));
}

void add_remarks_and_gate(Document& document, Strings remarks, const Strings& defects,
                          const std::optional<Gate>& gate) {
  if (!gate) std::ranges::copy(defects, std::back_inserter(remarks));
  if (!remarks.empty()) document.add(Bullets{std::move(remarks)});
  if (!gate) return;
  document.add(Paragraph{
      textf("The gate of {:g}% is {}", 100 * gate->allowed, gate->failures.empty() ? "passed." : "failed:")});
  if (!gate->failures.empty()) document.add(Bullets{gate->failures});
}

void add_circumstances(Document& document, const analysis::Comparison& comparison) {
  Table differing{.caption = "What else differs",
                  .columns = {{"", "", kLeft}, {"A", "", kLeft}, {"B", "", kLeft}}};
  Strings same;
  Strings unknown;
  for (const auto& [name, a, b] : comparison.circumstances) {
    const bool is_one_value = a && !contains(*a, ", ") && !contains(*a, " from ");
    if (name == "library" && is_one_value && a == b) {
      document.add(Paragraph{textf("The {} version is the same on both sides: {}.",
                                   a->substr(0, a->rfind(' ')), a->substr(a->rfind(' ') + 1))});
    } else if (a && a == b) {
      same.push_back(name);
    } else if (a.value_or("").empty() && b.value_or("").empty()) {
      unknown.push_back(name);
    } else {
      differing.rows.push_back({name, a.value_or("unknown"), b.value_or("unknown")});
    }
  }
  for (const analysis::SeriesComparison& series : comparison.series) {
    const std::string start = comparison.series.size() > 1 ? series.name + " at " : "algorithm at ";
    for (const auto& [sizes, a, b] : series.choices)
      differing.rows.push_back({start + sizes, a.value(), b.value()});
  }
  if (!differing.rows.empty()) document.add(std::move(differing));
  document.add(Paragraph{textf("Also the same: {}.{}", join_in_prose(same),
                               unknown.empty() ? "" : textf(" Not recorded: {}.", join_in_prose(unknown)))});
}

}  // namespace

Document build_comparison(const analysis::Comparison& comparison, const std::optional<Gate>& gate,
                          bool with_sizes) {
  Document document{.title = title_of(comparison.verdict)};
  document.add(Paragraph{explain_verdict(comparison)});
  for (const analysis::SeriesComparison& series : comparison.series)
    document.add(change_table(series, with_sizes || comparison.series.size() == 1));
  add_circumstances(document, comparison);
  add_remarks_and_gate(document, comparison.remarks, comparison.defects_of_b, gate);
  return document;
}

Document build_comparison(const analysis::ServingComparison& comparison, const std::optional<Gate>& gate) {
  constexpr std::array<const char*, 3> kUnits{"tokens/s", "ms a token", "ms a request"};
  Document document{.title = title_of(comparison.verdict)};
  if (comparison.levels.empty())
    document.title = textf("Verdict: {}. No level can be judged.", name_of(comparison.verdict));
  if (comparison.failed_in_b > 0)
    document.title += textf(" But {} of B failed.", counted(comparison.failed_in_b, "request"));
  if (comparison.levels.empty()) {
    add_remarks_and_gate(document, comparison.remarks, comparison.defects_of_b, gate);
    return document;
  }
  document.add(Paragraph{
      comparison.verdict == Direction::unknown_noise
          ? "The noise is unknown: so few repeats cannot tell a change from chance, and no gain or loss is "
            "shown. commroof load repeats each level five times."
          : textf("{} Repeats against one server do not show how much it differs from one start to the next.",
                  kWhatCounts)});
  Table table{.columns = {{"load", "", kLeft},
                          {"A"},
                          {"B"},
                          {"", "", kLeft},
                          {"repeats"},
                          long_title("change", "in time"),
                          {"interval"},
                          {"B is", "", kLeft}}};
  for (const auto& [load, measure, a_repeats, b_repeats, a, b, change] : comparison.levels) {
    table.rows.push_back({load, format_number(a), format_number(b),
                          kUnits.at(static_cast<std::size_t>(measure)), textf("{}, {}", a_repeats, b_repeats),
                          format_change(change.change), format_interval(change),
                          direction_cell(change.direction)});
  }
  if (const auto& all = comparison.overall)
    table.rows.push_back({"all", "", "", "", "", format_change(all->change), format_interval(*all),
                          direction_cell(all->direction)});
  document.add_filled(std::move(table));
  add_remarks_and_gate(document, comparison.remarks, comparison.defects_of_b, gate);
  return document;
}

}  // namespace commroof::report
