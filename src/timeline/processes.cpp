#include "timeline/processes.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "util/rank_list.hpp"

namespace commroof::timeline {
namespace {

bool communicates(const Timeline& timeline) { return !timeline.calls.empty() || !timeline.groups.empty(); }

bool has_distinct_ranks(const Timelines& job) {
  std::set<int> ranks;
  return std::ranges::all_of(job, [&](const Timeline& timeline) {
    const auto is_larger = [&](const Group& group) { return group.size > timeline.world_size; };
    return timeline.identity.rank && ranks.insert(*timeline.identity.rank).second &&
           std::ranges::none_of(timeline.groups, is_larger);
  });
}

void take_ranks_from_largest_group(Timelines& job) {
  std::map<std::string, std::size_t> members;
  Group largest;
  for (const Timeline& timeline : job) {
    for (const Group& group : timeline.groups) {
      ++members[group.name];
      if (group.size > largest.size) largest = group;
    }
  }
  for (Timeline& timeline : job) {
    timeline.identity.rank = timeline.world_size = std::nullopt;
    if (members[largest.name] != job.size()) continue;
    timeline.identity.rank = std::ranges::find(timeline.groups, largest.name, &Group::name)->own_rank;
    timeline.world_size = largest.size;
  }
}

/// By the name of a group, and then by the rank within it.
using RanksOfGroups = std::map<std::string, std::map<int, int>>;

void name_peers(const RanksOfGroups& groups, Timeline& timeline) {
  for (Call& call : timeline.calls) {
    const bool are_known = std::ranges::all_of(call.messages, [&](Message& message) {
      const std::map<int, int>& ranks = groups.at(timeline.groups[message.group].name);
      const auto peer = ranks.find(message.peer);
      if (peer != ranks.end()) message.peer = peer->second;
      return peer != ranks.end();
    });
    if (!are_known) call.messages.clear();
    std::erase_if(call.messages,
                  [&](const Message& message) { return message.peer == timeline.identity.rank; });
  }
}

}  // namespace

void drop_helper_processes(Timelines& timelines) {
  std::size_t busiest = 0;
  bool has_communication = false;
  for (const Timeline& timeline : timelines) {
    if (timeline.profiler != Profiler::recorder) continue;
    busiest = std::max(busiest, timeline.activities.size());
    has_communication = has_communication || communicates(timeline);
  }
  std::erase_if(timelines, [&](const Timeline& timeline) {
    return timeline.profiler == Profiler::recorder && !communicates(timeline) &&
           (timeline.activities.size() * 20 < busiest || (has_communication && timeline.activities.empty()));
  });
}

bool may_be_of_one_run(const Timeline& a, const Timeline& b) {
  // Every rank of a run is in a communicator of the whole job, if it has one.
  const auto knows_its_job = [](const Timeline& timeline) {
    return std::ranges::any_of(timeline.groups,
                               [&](const Group& group) { return group.size >= timeline.world_size; });
  };
  if (knows_its_job(a) || knows_its_job(b) || communicates(a) != communicates(b)) return false;
  return a.recorded.empty() || b.recorded.empty() ||
         (a.recorded.front().start < b.recorded.back().end &&
          b.recorded.front().start < a.recorded.back().end);
}

void find_ranks_of_processes(Timelines& job) {
  if (!has_distinct_ranks(job)) take_ranks_from_largest_group(job);
  RanksOfGroups groups;
  for (const Timeline& timeline : job) {
    for (const Group& group : timeline.groups) {
      std::map<int, int>& ranks = groups[group.name];
      if (timeline.identity.rank && group.own_rank) ranks[*group.own_rank] = *timeline.identity.rank;
    }
  }
  std::map<std::string, std::string> members;
  for (const auto& [name, ranks] : groups) {
    std::vector<int> list;
    for (const auto& [in_group, in_job] : ranks) list.push_back(in_job);
    members[name] = pack_ranks(list);
  }
  for (Timeline& timeline : job) {
    for (Group& group : timeline.groups) {
      if (group.size == std::ssize(groups[group.name])) group.members = members[group.name];
      if (!group.description && group.size == timeline.world_size) group.description = "world";
    }
    name_peers(groups, timeline);
  }
}

}  // namespace commroof::timeline
