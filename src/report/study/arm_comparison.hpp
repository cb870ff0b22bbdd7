#pragma once

// These functions decide which arms of a study are compared and which one wins. They draw nothing.

#include "comparison/change.hpp"
#include "report/sweeps/curves.hpp"

namespace commroof::report {

/// A group has the arms of one collective that were measured and did what they were asked, in their order.
struct ArmGroup {
  std::string collective;
  std::vector<const SweepCurve*> curves;
};
std::vector<ArmGroup> effective_arms(const StudyRecord& record, const std::vector<SweepCurve>& curves);
std::string arm_of(const SweepCurve& curve);

/// Compares an arm with the first that has the same nodes and ranks, since any other does different work.
std::optional<comparison::SweepChanges> compare_with_first(const ArmGroup& group, const SweepCurve& curve,
                                                           std::size_t comparisons);

struct FastestOther {
  comparison::TimeChange change;  ///< It goes from the own arm's time to the other's.
  const SweepCurve* curve;
  bool all_are_slower;
};
/// Finds, at each size, the fastest of the other arms that have as many ranks.
std::map<Bytes, FastestOther> fastest_others(const SweepCurve& own,
                                             const std::vector<const SweepCurve*>& others);

/// The own arm must be commroof's kernel. Returns an empty string if neither side was shown to be faster.
std::string faster_backend(const FastestOther& other);

}  // namespace commroof::report
