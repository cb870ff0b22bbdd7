#pragma once

#include <map>

#include "analysis/hang/hang.hpp"

namespace commroof::analysis {

/// One rank's record of one group.
struct GroupMember {
  int rank = 0;
  const RankProgress* progress = nullptr;
  const GroupProgress* record = nullptr;
  const RecordedCall* pending = nullptr;  ///< Its first unfinished collective.

  std::optional<std::int64_t> entered{};  ///< The sequence number of the last collective that it entered.

  [[nodiscard]] std::optional<std::int64_t> finished() const {
    return pending != nullptr ? pending->sequence - 1 : entered;
  }
  [[nodiscard]] const RecordedCall* collective(std::int64_t sequence) const;
  [[nodiscard]] RanksAtCall at(const RecordedCall* call) const { return {{rank}, progress, record, call}; }
};

struct GroupState {
  std::vector<GroupMember> seen{};  ///< By rank.
  std::vector<int> members{};       ///< Ascending. It is filled only if a member has an unfinished call.
  bool members_are_known = false;
};

/// The records of all ranks, arranged by group.
struct JobState {
  JobState(const HangEvidence& evidence, const std::vector<int>& left_out);

  std::map<int, const RankProgress*> ranks;
  std::map<std::string, GroupState> groups;
  int size = 0;
};

/// Whether no rank can finish it before all have entered it. The root of a broadcast can.
bool needs_all_ranks(const RecordedCall& call);
/// Adds a rank to those at the same call of the same group, or else to the end of the list.
void add_to_calls(std::vector<RanksAtCall>& calls, const RanksAtCall& one);

/// Looks for a sequence number at which the members of a stuck group made different calls.
std::optional<Hang> find_mismatch(const JobState& job);

}  // namespace commroof::analysis
