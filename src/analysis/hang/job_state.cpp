#include "analysis/hang/job_state.hpp"

#include <algorithm>

#include "util/rank_list.hpp"

namespace commroof::analysis {
namespace {

bool has_unfinished_call(const GroupState& group) {
  return std::ranges::any_of(group.seen, [](const GroupMember& member) {
    return !std::ranges::all_of(member.record->calls, &RecordedCall::finished);
  });
}

/// The members of a group of a device mesh lie at even steps.
struct MeshAxis {
  int stride = 0;
  int size = 0;
};

/// A log names no members, but two ranks of one group show the stride of all groups with its description.
std::map<std::string, MeshAxis> mesh_axes_of(const std::map<std::string, GroupState>& groups) {
  std::map<std::string, MeshAxis> axes;
  for (const auto& [name, group] : groups) {
    const GroupMember& first = group.seen.front();
    const GroupMember& last = group.seen.back();
    if (!first.record->rank_in_group || !last.record->rank_in_group) continue;
    MeshAxis& axis = axes[first.record->description.value_or(name)];
    const int steps = *last.record->rank_in_group - *first.record->rank_in_group;
    if (steps > 0 && (last.rank - first.rank) % steps == 0) axis.stride = (last.rank - first.rank) / steps;
    axis.size = std::max({axis.size, std::min(*last.record->rank_in_group, kMaxRanks) + 1, 2});
  }
  return axes;
}

void add_members_on_axis(GroupState& group, const MeshAxis& axis) {
  const GroupMember& first = group.seen.front();
  const std::int64_t lowest =
      first.rank - (std::int64_t{axis.stride} * first.record->rank_in_group.value_or(0));
  const auto lies_on_axis = [&](const GroupMember& member) {
    return member.rank == lowest + (std::int64_t{axis.stride} * member.record->rank_in_group.value_or(0));
  };
  if (axis.stride <= 0 || lowest < 0 || !std::ranges::all_of(group.seen, lies_on_axis)) return;
  for (std::int64_t i = 0; i < axis.size && lowest + (i * axis.stride) < kMaxRanks; ++i)
    group.members.push_back(static_cast<int>(lowest + (i * axis.stride)));
}

GroupMember member_of(int rank, const RankProgress& progress, const GroupProgress& record) {
  GroupMember member{rank, &progress, &record, nullptr, record.last_entered};
  for (const RecordedCall& call : record.calls) {
    if (call.point_to_point) continue;
    member.entered = std::max(member.entered, std::optional(call.sequence));
    if (!call.finished && member.pending == nullptr) member.pending = &call;
  }
  return member;
}

/// A counter beyond every recorded collective counts sends and receives.
void add_counters(GroupState& group) {
  const std::optional<std::int64_t> furthest =
      std::ranges::max(group.seen, {}, &GroupMember::entered).entered;
  for (GroupMember& member : group.seen) {
    if (!member.entered && member.record->last_enqueued <= furthest)
      member.entered = member.record->last_enqueued;
  }
}

}  // namespace

const RecordedCall* GroupMember::collective(std::int64_t sequence) const {
  const auto call = std::ranges::find_if(record->calls, [&](const RecordedCall& each) {
    return !each.point_to_point && each.sequence == sequence;
  });
  return call == record->calls.end() ? nullptr : &*call;
}

static void add_ranks(JobState& job, const HangEvidence& evidence, const std::vector<int>& left_out) {
  int unnumbered = kFirstUnnumberedRank;
  for (const RankProgress* progress : evidence.ranks) {
    const bool has_rank = progress->rank && *progress->rank < kMaxRanks;
    if (has_rank) job.size = std::max(job.size, *progress->rank + 1);
    if (!std::ranges::binary_search(left_out, progress->rank.value_or(-1)))
      job.ranks.emplace(has_rank ? *progress->rank : unnumbered, progress);
    ++unnumbered;
  }
  for (const auto& [rank, progress] : job.ranks) {
    for (const GroupProgress& record : progress->groups)
      job.groups[record.name].seen.push_back(member_of(rank, *progress, record));
  }
}

JobState::JobState(const HangEvidence& evidence, const std::vector<int>& left_out)
    : size(std::min(evidence.job_size.value_or(0), kMaxRanks)) {
  add_ranks(*this, evidence, left_out);
  const std::map<std::string, MeshAxis> axes = mesh_axes_of(groups);
  std::vector<GroupState*> of_all_ranks;
  for (auto& [name, group] : groups) {
    add_counters(group);
    if (!has_unfinished_call(group)) continue;
    const auto listing = std::ranges::find_if(
        group.seen, [](const GroupMember& member) { return member.record->members.has_value(); });
    const std::optional<std::string>& description = group.seen.front().record->description;
    group.members_are_known = listing != group.seen.end() || evidence.source == ProgressSource::call_logs;
    if (listing != group.seen.end()) {
      group.members = unpack_ranks(*listing->record->members);
    } else if (description == kDefaultGroup) {
      of_all_ranks.push_back(&group);
    } else if (const auto axis = axes.find(description.value_or(name));
               axis != axes.end() && !group.members_are_known) {
      add_members_on_axis(group, axis->second);
    }
    if (!group.members.empty()) size = std::max(size, std::ranges::max(group.members) + 1);
    for (const GroupMember& member : group.seen) group.members.push_back(member.rank);
    sort_unique(group.members);
  }
  for (GroupState* group : of_all_ranks) group->members = ranks_below(size);
}

bool needs_all_ranks(const RecordedCall& call) {
  return call.operation.starts_with("all_") || call.operation == "reduce_scatter" ||
         call.operation == "barrier";
}

/// The arguments count only if both calls have them.
static bool is_same_call(const RecordedCall& a, const RecordedCall& b) {
  const auto agree = [](const auto& one, const auto& other) { return !one || !other || one == other; };
  return a.operation.empty() || b.operation.empty() ||
         (a.operation == b.operation && agree(a.elements, b.elements) && agree(a.arguments, b.arguments));
}

void add_to_calls(std::vector<RanksAtCall>& calls, const RanksAtCall& one) {
  // Only a few calls are ever shown, so a longer list need not be folded.
  constexpr std::size_t kMaxSearched = 64;
  for (std::size_t i = 0; i < std::min(calls.size(), kMaxSearched); ++i) {
    RanksAtCall& known = calls[i];
    const bool is_same = known.call == nullptr || one.call == nullptr
                             ? known.call == one.call
                             : known.group->name == one.group->name &&
                                   known.call->sequence == one.call->sequence &&
                                   is_same_call(*known.call, *one.call);
    if (!is_same) continue;
    known.ranks.insert(known.ranks.end(), one.ranks.begin(), one.ranks.end());
    if (known.call != nullptr && known.call->operation.empty())
      known = {std::move(known.ranks), one.witness, one.group, one.call};
    return;
  }
  calls.push_back(one);
}

}  // namespace commroof::analysis
