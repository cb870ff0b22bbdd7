#include "timeline/matching.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "timeline/call_order.hpp"
#include "timeline/comm_kernels.hpp"
#include "util/rank_list.hpp"

namespace commroof::timeline {
namespace {

/// Beyond these, calls are not the same. Calls of a named group need less proof.
constexpr double kMaxNamedScatter = 0.6;
constexpr double kMaxUnnamedScatter = 0.3;

using Lanes = std::vector<Lane>;

void append(Lanes& lanes, std::size_t rank, const Timeline& timeline, std::size_t call,
            std::optional<std::int64_t> sequence = {}) {
  if (lanes.empty() || lanes.back().rank != rank) lanes.push_back({rank, &timeline});
  lanes.back().calls.push_back(call);
  lanes.back().sequences.push_back(sequence);
}

/// The calls of all ranks, sorted by what they are known to share.
struct SortedLanes {
  /// The name and the members of a group, and whether the calls are sends to unknown peers.
  std::map<std::tuple<std::string, std::string, bool>, Lanes> named;
  /// The name of a group, the sender and the receiver.
  std::map<std::tuple<std::string, int, int>, std::array<Lanes, 2>> messages;
  /// The row of the kernel, or else the place of the stream among the rank's.
  std::map<std::pair<const CommKernel*, std::ptrdiff_t>, Lanes> unnamed;

  void add(std::size_t rank, const Timeline& timeline) {
    // PyTorch gave each group a stream of its own before its traces named groups.
    const auto goes_by_stream = [&](const Call& call) {
      const bool is_recorded_send =
          timeline.profiler == Profiler::recorder && call.collective == Collective::sendrecv;
      return !call.group && !call.in_graph && call.kernel != nullptr && call.kernel->is_nccl &&
             !is_recorded_send;
    };
    std::set<std::int64_t> distinct;
    for (const Call& call : timeline.calls) {
      if (goes_by_stream(call)) distinct.insert(call.stream);
    }
    const std::vector<std::int64_t> streams(distinct.begin(), distinct.end());
    for (std::size_t index = 0; index < timeline.calls.size(); ++index) {
      const Call& call = timeline.calls[index];
      if (!call.messages.empty()) {
        add_messages(rank, timeline, index);
      } else if (call.group) {
        const Group& group = timeline.groups[*call.group];
        const bool is_message = call.collective == Collective::sendrecv;
        append(named[{group.name, group.members, is_message}], rank, timeline, index,
               is_message ? std::nullopt : call.sequence);
      } else if (goes_by_stream(call)) {
        const auto place = std::ranges::lower_bound(streams, call.stream) - streams.begin();
        append(unnamed[{nullptr, place}], rank, timeline, index);
      } else {
        append(unnamed[{call.kernel, -1}], rank, timeline, index);
      }
    }
  }

  void add_messages(std::size_t rank, const Timeline& timeline, std::size_t index) {
    const int own = timeline.identity.rank.value();
    for (const Message& message : timeline.calls[index].messages) {
      auto& ends = messages[{timeline.groups[message.group].name, message.is_send ? own : message.peer,
                             message.is_send ? message.peer : own}];
      append(ends.at(message.is_send ? 0 : 1), rank, timeline, index, message.sequence);
    }
  }
};

Channel channel_of(const Lanes& lanes) {
  Channel channel;
  for (const Lane& lane : lanes) {
    channel.members.push_back(lane.rank);
    channel.calls.push_back(lane.calls);
  }
  const Lane& first = lanes.front();
  if (first.at(0).group) channel.group = first.timeline->groups[*first.at(0).group];
  channel.is_whole = channel.group.size == std::ssize(lanes);
  return channel;
}

void add_meetings(const Lanes& lanes, const std::vector<std::ptrdiff_t>& shifts, Channel& channel) {
  for (std::ptrdiff_t place = 0; lanes.size() > 1 && place < lanes.front().size(); ++place) {
    std::vector<std::size_t> calls;
    for (std::size_t member = 0; member < lanes.size(); ++member) {
      const Lane& lane = lanes[member];
      const std::ptrdiff_t own = place + shifts[member];
      if (own < 0 || own >= lane.size() || lane.at(own).collective != lanes.front().at(place).collective ||
          !can_coincide(lanes.front(), lane, place, shifts[member]))
        break;
      calls.push_back(lane.calls[static_cast<std::size_t>(own)]);
    }
    if (calls.size() == lanes.size()) channel.meetings.push_back(std::move(calls));
  }
}

/// The number stands still in the replays of a graph. Those pair up in order only if no rank has lost one.
void add_meetings_by_sequence(const Lanes& lanes, Channel& channel) {
  std::map<std::pair<std::optional<Collective>, std::int64_t>, std::vector<std::vector<std::size_t>>>
      by_number;
  for (std::size_t member = 0; member < lanes.size(); ++member) {
    const Lane& lane = lanes[member];
    for (std::size_t place = 0; place < lane.calls.size(); ++place) {
      const std::size_t index = lane.calls[place];
      auto& calls = by_number[{lane.timeline->calls[index].collective, lane.sequences[place].value()}];
      if (calls.size() == member) calls.emplace_back();
      if (calls.size() == member + 1) calls.back().push_back(index);
    }
  }
  for (const auto& [number, calls] : by_number) {
    const std::size_t repeats = calls.empty() ? 0 : calls.front().size();
    const auto has_all = [&](const std::vector<std::size_t>& own) { return own.size() == repeats; };
    if (calls.size() < lanes.size() || !std::ranges::all_of(calls, has_all)) continue;
    for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
      std::vector<std::size_t>& meeting = channel.meetings.emplace_back();
      for (const std::vector<std::size_t>& own : calls) meeting.push_back(own[repeat]);
    }
  }
}

bool all_calls(const Lanes& lanes, bool (*holds)(const Call&)) {
  return std::ranges::all_of(lanes, [&](const Lane& lane) {
    return std::ranges::all_of(lane.calls,
                               [&](std::size_t call) { return holds(lane.timeline->calls[call]); });
  });
}

Channel match_named(const Lanes& lanes) {
  Channel channel = channel_of(lanes);
  if (lanes.size() < 2) return channel;
  const auto is_numbered = [](const Lane& lane) {
    return std::ranges::all_of(lane.sequences, [](const auto& number) { return number.has_value(); });
  };
  if (std::ranges::all_of(lanes, is_numbered)) {
    add_meetings_by_sequence(lanes, channel);
    return channel;
  }
  if (!lanes.front().timeline->has_clock()) return channel;
  // A small send or broadcast ends before it is received, so its end proves nothing.
  const bool has_loose_ends = all_calls(lanes, [](const Call& call) { return !synchronises(call); });
  std::vector<std::ptrdiff_t> shifts;
  for (const Lane& lane : lanes) {
    const std::ptrdiff_t by_steps = shift_by_steps(lanes.front(), lane);
    const bool is_evident = has_loose_ends && lane.timeline->profiler != Profiler::recorder &&
                            (lane.size() - by_steps == lanes.front().size() || !lane.timeline->steps.empty());
    const Pairing pairing = is_evident ? Pairing{by_steps, 0} : best_pairing(lanes.front(), lane, true);
    if (pairing.scatter > kMaxNamedScatter) return channel;
    shifts.push_back(pairing.shift);
  }
  add_meetings(lanes, shifts, channel);
  return channel;
}

/// Groups that start at the same time and do the same cannot be told apart by their times. So the size is
/// known only if the trace lists one group that fits, or lists none and has the stream of only one.
void infer_group(const Timelines& timelines, bool has_several_streams, Channel& channel) {
  std::vector<int> ranks;
  for (const std::size_t member : channel.members) {
    if (const std::optional<int> rank = timelines[member].identity.rank) ranks.push_back(*rank);
  }
  const Timeline& first = timelines[channel.members.front()];
  const auto traced =
      std::ranges::count_if(timelines, [](const Timeline& one) { return !one.calls.empty(); });
  const bool has_all_ranks = ranks.size() > 1 && first.world_size == traced;
  std::map<std::string, std::optional<int>> fitting;
  for (const Group& group : first.groups) {
    if (group.size > 1 && (!has_all_ranks || group.size == std::ssize(ranks)) &&
        std::ranges::includes(unpack_ranks(group.members), ranks))
      fitting[group.members] = group.size;
  }
  Group& group = channel.group;
  if (has_all_ranks) group.members = pack_ranks(ranks);
  if (fitting.size() == 1) std::tie(group.members, group.size) = *fitting.begin();
  if (first.groups.empty() && !has_several_streams)
    group.size = has_all_ranks ? static_cast<int>(ranks.size()) : first.world_size;
  channel.is_whole = has_all_ranks || group.size == std::ssize(channel.members);
}

/// Takes the first lane out of the list, with those whose calls end when its own do.
Channel take_unnamed_group(Lanes& lanes, const Timelines& timelines, bool has_several_streams) {
  constexpr std::size_t kMaxLanesSearched = 16;
  std::vector<Pairing> pairings{{0, 0, kMinPairs}};
  double least = 1;
  for (const Lane& lane : std::span(lanes).subspan(1)) {
    pairings.push_back(best_pairing(lanes.front(), lane, lanes.size() <= kMaxLanesSearched));
    if (pairings.back().pairs >= kMinPairs) least = std::min(least, pairings.back().scatter);
  }
  // Groups that do the same work also keep nearly in step with each other, but less so than their own ranks.
  const double limit = std::min(kMaxUnnamedScatter, (3 * least) + 0.05);
  Lanes members;
  Lanes others;
  std::vector<std::ptrdiff_t> shifts;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    const bool is_member = pairings[i].pairs >= kMinPairs && pairings[i].scatter <= limit;
    (is_member ? members : others).push_back(std::move(lanes[i]));
    if (is_member) shifts.push_back(pairings[i].shift);
  }
  lanes = std::move(others);
  Channel channel = channel_of(members);
  infer_group(timelines, has_several_streams, channel);
  add_meetings(members, shifts, channel);
  return channel;
}

/// A SendRecv kernel may also be an all-to-all. It counts as one in a graph, or among all ranks of the job.
bool sends_to_unknown_peers(const Timelines& timelines, const Channel& channel) {
  const bool is_among_all = channel.members.size() > 2 && channel.members.size() == timelines.size();
  const auto sends = std::ranges::count_if(channel.calls.front(), [&](std::size_t index) {
    const Call& call = timelines[channel.members.front()].calls[index];
    const bool may_be_alltoall =
        is_among_all && !call.has_range && timelines.front().profiler != Profiler::recorder;
    return call.collective == Collective::sendrecv && !call.in_graph && !may_be_alltoall;
  });
  return !channel.is_point_to_point && sends * 2 > std::ssize(channel.calls.front());
}

}  // namespace

std::vector<Channel> match_calls(const Timelines& timelines) {
  SortedLanes sorted;
  for (std::size_t rank = 0; rank < timelines.size(); ++rank) sorted.add(rank, timelines[rank]);
  std::vector<Channel> channels;
  channels.reserve(sorted.named.size());
  for (const auto& [key, lanes] : sorted.named) channels.push_back(match_named(lanes));
  for (auto& [key, ends] : sorted.messages) {
    std::ranges::move(ends[1], std::back_inserter(ends[0]));
    Channel& channel = channels.emplace_back(match_named(ends[0]));
    channel.is_point_to_point = true;
    channel.is_whole = channel.members.size() == 2;
  }
  const bool has_several_streams = sorted.unnamed.contains({nullptr, 1});
  for (auto& [key, lanes] : sorted.unnamed) {
    while (!lanes.empty()) channels.push_back(take_unnamed_group(lanes, timelines, has_several_streams));
  }
  for (Channel& channel : channels) {
    channel.has_unknown_peers = sends_to_unknown_peers(timelines, channel);
    // The ranks of one stage send at the same moment, so by their times they look like each other's peers.
    if (channel.has_unknown_peers && channel.group.name.empty() && timelines.size() > 2)
      channel.meetings.clear();
  }
  return channels;
}

}  // namespace commroof::timeline
