#include "report/study/study_section.hpp"

#include <algorithm>
#include <cmath>

#include "comparison/comparison.hpp"
#include "report/wording.hpp"

namespace commroof::report {
namespace {

std::vector<ArmGroup> effective_arms(const StudyRecord& record, const std::vector<SweepCurve>& curves) {
  std::vector<ArmGroup> groups;
  for (const ArmState& arm : record.arms) {
    const auto curve = std::ranges::find_if(curves, [&](const SweepCurve& own) {
      return own.run->collective == arm.collective && arm_of(own) == arm.name;
    });
    if (curve == curves.end() || arm.status == ArmState::Status::ineffective) continue;
    auto group = std::ranges::find(groups, curve->collective, &ArmGroup::collective);
    if (group == groups.end()) group = groups.insert(group, {curve->collective, {}});
    group->curves.push_back(&*curve);
  }
  return groups;
}

/// With the size that decides it, unless all sizes together do.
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

/// Arms of other nodes and ranks do other work, so each shape has its own first arm. False if none has a
/// second.
bool add_against_first(Document& document, const ArmGroup& group, std::size_t comparisons) {
  Table table{
      .caption = group.collective + ": each arm's time against the first's, over all sizes",
      .columns = {{"arm", "", kLeft}, {"floor", "µs"}, {"change"}, {"interval"}, {"verdict", "", kLeft}}};
  bool compares_any = false;
  for (const SweepCurve* curve : group.curves) {
    const SweepCurve* const first = *std::ranges::find_if(group.curves, [&](const SweepCurve* other) {
      return other->run->ranks == curve->run->ranks && other->run->nodes == curve->run->nodes;
    });
    const auto ours = comparison::times_of(*first->run, first->points.front().placement);
    const auto theirs = comparison::times_of(*curve->run, curve->points.front().placement);
    Strings& row = table.rows.emplace_back(
        Strings{arm_of(*curve), cell(curve->summary.floor_us, format_number), kUnknown, kUnknown, kUnknown});
    if (curve == first || !curve->summary.peak || !comparison::share_a_size(ours, theirs)) continue;
    const comparison::SweepChanges changes = comparison::changes_between(ours, theirs, comparisons);
    row[2] = format_change(changes.overall().change);
    row[3] = format_interval(changes.overall());
    row[4] = describe_direction(changes);
    compares_any = true;
  }
  table.drop_empty_columns();
  if (compares_any) document.add(std::move(table));
  return compares_any;
}

}  // namespace

std::string arm_of(const SweepCurve& curve) { return label_value(*curve.run, kArmLabel).value_or(""); }

const Point* point_near(const SweepCurve& curve, Bytes bytes) {
  const auto above = std::ranges::upper_bound(curve.points, bytes, {}, &Point::bytes);
  return above != curve.points.begin() && (above - 1)->bytes > bytes - (bytes / 8) ? &*(above - 1) : nullptr;
}

void add_study_section(Document& document, const Result& result, const std::vector<SweepCurve>& curves,
                       bool in_full) {
  const StudyView study{result.study.value(), effective_arms(*result.study, curves), in_full};
  if (study.groups.empty()) return;
  answer_question(document, study);
  std::size_t comparisons = 0;
  for (const ArmGroup& group : study.groups) comparisons += group.curves.size() - 1;
  bool has_intervals = false;
  for (const ArmGroup& group : study.groups) has_intervals |= add_against_first(document, group, comparisons);
  const auto [fewest, most] =
      std::ranges::minmax(curves, {}, [](const SweepCurve& curve) { return curve.run->repeats.size(); });
  const std::size_t count = most.run->repeats.size();
  document.add(Paragraph{fmt::format(
      "Each time is the median of {}{}, in turn with the other arms'.{}",
      fewest.run->repeats.size() < count ? fmt::format("{} to ", fewest.run->repeats.size()) : "",
      counted(count, "fresh process"),
      has_intervals && count > 1 ? " A table's intervals hold together with 95% confidence." : "")});
}

}  // namespace commroof::report
