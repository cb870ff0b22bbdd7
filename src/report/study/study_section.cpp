#include "report/study/study_section.hpp"

#include <algorithm>
#include <cmath>

#include "report/wording.hpp"

namespace commroof::report {
namespace {

/// Names the size that decides the direction, unless all sizes together do.
std::string describe_direction(const comparison::SweepChanges& changes) {
  std::string word(name_of(changes.direction));
  if (changes.direction >= comparison::Direction::mixed || changes.overall().direction == changes.direction)
    return word;
  const auto strength = [&](const comparison::TimeChange& change) {
    return change.direction == changes.direction ? std::abs(change.change) : 0;
  };
  const comparison::TimeChange size = std::ranges::max(changes.sizes, {}, strength);
  return fmt::format(
      "{} at {}", word,
      comparison::describe_range(strength(size) > 0 ? size : std::ranges::max(changes.ranges, {}, strength)));
}

/// Returns false, and adds nothing, if no arm can be compared.
bool add_against_first(Document& document, const ArmGroup& group, std::size_t comparisons) {
  Table table{.caption = group.collective + ": each arm compared with the first, over all sizes",
              .columns = {{"arm", "", kLeft}, {"floor", "µs"}}};
  table.add_column_group("time against the first arm", {{"change"}, {"interval"}, {"verdict", "", kLeft}});
  bool compares_any = false;
  for (const SweepCurve* curve : group.curves) {
    Strings& row =
        table.rows.emplace_back(Strings{arm_of(*curve), cell(curve->summary.floor_us, format_number)});
    if (const auto changes = compare_with_first(group, *curve, comparisons)) {
      row.insert(row.end(), {format_change(changes->overall().change), format_interval(changes->overall()),
                             describe_direction(*changes)});
      compares_any = true;
    }
    row.resize(table.columns.size(), kUnknown);
  }
  if (compares_any) document.add_filled(std::move(table));
  return compares_any;
}

void add_algorithm_table(Document& document, const ArmGroup& group) {
  const SweepCurve& own = *group.curves.front();
  const auto others = fastest_others(own, {group.curves.begin() + 1, group.curves.end()});
  if (others.empty()) return;
  Table table{.caption = group.collective + ": the library's own choice and the fastest other arm",
              .columns = {{"size"}}};
  table.add_column_group(arm_of(own), {{"algorithm", "", kLeft}, {"time", "µs"}});
  table.add_column_group("fastest other arm",
                         {{"arm", "", kLeft}, long_title("change", "in time"), {"interval"}});
  table.columns.push_back({"faster", "", kLeft});
  std::vector<Bytes> losses;
  for (const auto& [bytes, other] : others) {
    const comparison::TimeChange& change = other.change;
    const std::string choice = describe_choice(point_near(own, bytes)->choice);
    const std::array<std::string, 5> by_direction{arm_of(*other.curve), arm_of(own), "", "neither", kUnknown};
    table.rows.push_back({format_size(bytes), choice.empty() ? kUnknown : choice, format_number(change.a_us),
                          arm_of(*other.curve), format_change(change.change), format_interval(change),
                          by_direction.at(static_cast<std::size_t>(change.direction))});
    if (change.direction != comparison::Direction::faster) continue;
    losses.push_back(bytes);
    table.mark_last_row_bad();
  }
  if (others.begin()->second.change.low)
    document.add(Paragraph{
        losses.empty()
            ? "No other arm was shown to beat the library's own choice at any size."
            : fmt::format("Another arm beats the library's own choice at {}.", list_sizes(losses))});
  document.add_filled(std::move(table));
}

std::string describe_faster_backends(const std::map<Bytes, FastestOther>& others) {
  Strings sentences;
  for (auto first = others.begin(); first != others.end();) {
    const std::string winner = faster_backend(first->second);
    const auto end = std::find_if(first, others.end(),
                                  [&](const auto& entry) { return faster_backend(entry.second) != winner; });
    const std::string from = format_size(first->first);
    const std::string to = format_size(std::prev(end)->first);
    const std::string who = winner == "kernel" ? "The kernel" : winner;
    sentences.push_back(
        fmt::format("{} faster {}.", who.empty() ? "Neither was shown to be" : who + " is",
                    end == std::next(first) ? "at " + from : fmt::format("from {} to {}", from, to)));
    first = end;
  }
  return join(sentences, " ");
}

void add_kernel_table(Document& document, const ArmGroup& group, const SweepCurve& own,
                      const std::map<Bytes, FastestOther>& others) {
  if (others.empty()) return;
  Table table{.caption = group.collective + ": commroof's kernel and the fastest other arm",
              .columns = {{"size"}}};
  table.add_column_group(arm_of(own), {{"time", "µs"}, {"blocks"}});
  table.add_column_group("fastest other arm", {{"arm", "", kLeft}, {"time", "µs"}, {"blocks"}});
  table.columns.push_back({"faster", "", kLeft});
  const bool has_intervals = others.begin()->second.change.low.has_value();
  for (const auto& [bytes, other] : others) {
    const std::string winner = faster_backend(other);
    table.rows.push_back({format_size(bytes), format_number(other.change.a_us),
                          cell(point_near(own, bytes)->choice.channels), arm_of(*other.curve),
                          format_number(other.change.b_us),
                          cell(point_near(*other.curve, bytes)->choice.channels),
                          winner.empty() && has_intervals ? "neither" : winner});
  }
  document.add(Paragraph{has_intervals ? describe_faster_backends(others)
                                       : "Raise --repeats to tell which backend is faster."});
  document.add_filled(std::move(table));
}

void add_tables_of_group(Document& document, const ArmGroup& group, const StudyRecord& record) {
  std::vector<const SweepCurve*> kernels;
  std::vector<const SweepCurve*> others;
  for (const SweepCurve* curve : group.curves) {
    if (!curve->summary.peak) return;
    if (curve->run->medium != Medium::time_sliced_gpu)
      (family_of(curve->run->library) == LibraryFamily::own_kernel ? kernels : others).push_back(curve);
  }
  if (record.kind == StudyKind::algorithms) add_algorithm_table(document, group);
  if (record.kind == StudyKind::scaling) add_scaling_table(document, group);
  if (record.kind == StudyKind::latency) add_latency_tables(document, group, record);
  if (record.kind == StudyKind::symmetric) add_symmetric_table(document, group);
  for (const SweepCurve* own : kernels) add_kernel_table(document, group, *own, fastest_others(*own, others));
  if (record.kind != StudyKind::stability) return;
  for (const SweepCurve* curve : group.curves) add_stability(document, *curve);
}

}  // namespace

const Point* point_near(const SweepCurve& curve, Bytes bytes) {
  const auto above = std::ranges::upper_bound(curve.points, bytes, {}, &Point::bytes);
  return above != curve.points.begin() && (above - 1)->bytes > bytes - (bytes / 8) ? &*(above - 1) : nullptr;
}

void add_study_section(Document& document, const Result& result, const std::vector<SweepCurve>& curves,
                       bool in_full) {
  const StudyRecord& record = result.study.value();
  const std::vector<ArmGroup> groups = effective_arms(record, curves);
  if (groups.empty()) return;
  if (record.kind == StudyKind::libraries) add_library_tables(document, groups, in_full);
  std::size_t comparisons = 0;
  for (const ArmGroup& group : groups) {
    add_tables_of_group(document, group, record);
    comparisons += group.curves.size() - 1;
  }
  bool has_intervals = false;
  for (const ArmGroup& group : groups) has_intervals |= add_against_first(document, group, comparisons);
  const auto [fewest, most] =
      std::ranges::minmax(curves, {}, [](const SweepCurve& curve) { return curve.run->repeats.size(); });
  const std::size_t count = most.run->repeats.size();
  document.add(Paragraph{fmt::format(
      "Each time is the median of {}{}, and the arms were interleaved.{}",
      fewest.run->repeats.size() < count ? fmt::format("{} to ", fewest.run->repeats.size()) : "",
      counted(count, "fresh process"),
      has_intervals && count > 1 ? " The intervals of a table are simultaneous 95% confidence intervals."
                                 : "")});
}

}  // namespace commroof::report
