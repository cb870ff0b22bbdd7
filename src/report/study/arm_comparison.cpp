#include "report/study/arm_comparison.hpp"

#include <algorithm>

namespace commroof::report {
namespace {

std::optional<comparison::SweepChanges> compare_arms(const SweepCurve& a, const SweepCurve& b,
                                                     std::size_t comparisons) {
  const auto a_times = comparison::times_of(*a.run, a.points.front().placement);
  const auto b_times = comparison::times_of(*b.run, b.points.front().placement);
  if (a.run->ranks != b.run->ranks || !comparison::share_a_size(a_times, b_times)) return std::nullopt;
  return comparison::changes_between(a_times, b_times, comparisons);
}

}  // namespace

std::string arm_of(const SweepCurve& curve) { return label_value(*curve.run, kArmLabel).value_or(""); }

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

std::optional<comparison::SweepChanges> compare_with_first(const ArmGroup& group, const SweepCurve& curve,
                                                           std::size_t comparisons) {
  const SweepCurve* const first = *std::ranges::find_if(group.curves, [&](const SweepCurve* other) {
    return other->run->ranks == curve.run->ranks && other->run->nodes == curve.run->nodes;
  });
  return first == &curve || !curve.summary.peak ? std::nullopt : compare_arms(*first, curve, comparisons);
}

std::map<Bytes, FastestOther> fastest_others(const SweepCurve& own,
                                             const std::vector<const SweepCurve*>& others) {
  // A significant gain ranks before a larger one that may be noise.
  const auto rank_of = [](const comparison::TimeChange& one) {
    return std::pair(one.direction != comparison::Direction::faster, one.change);
  };
  std::map<Bytes, FastestOther> fastest;
  for (const SweepCurve* other : others) {
    const auto changes = compare_arms(own, *other, others.size());
    if (!changes) continue;
    for (const comparison::TimeChange& change : changes->sizes) {
      FastestOther& best =
          fastest.try_emplace(change.from_bytes, FastestOther{change, other, true}).first->second;
      best.all_are_slower = best.all_are_slower && change.direction == comparison::Direction::slower;
      if (rank_of(change) < rank_of(best.change)) best = {change, other, best.all_are_slower};
    }
  }
  return fastest;
}

std::string faster_backend(const FastestOther& other) {
  if (other.all_are_slower) return "kernel";
  if (other.change.direction != comparison::Direction::faster) return "";
  return other.curve->run->library.name.value_or("other");
}

}  // namespace commroof::report
