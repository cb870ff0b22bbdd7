#include "timeline/waits.hpp"

#include <algorithm>
#include <utility>

#include "timeline/call_order.hpp"

namespace commroof::timeline {
namespace {

/// One call on all members of a channel.
struct Meeting {
  const Timelines& timelines;
  const Channel& channel;
  const std::vector<std::size_t>& calls;

  [[nodiscard]] const Call& call(std::size_t member) const {
    return timelines[channel.members[member]].calls[calls[member]];
  }
};

/// How much later the channel's calls end on a member than on the first, by their own clocks.
std::optional<Nanos> usual_gap(const Timelines& timelines, const Channel& channel, std::size_t member,
                               bool only_synchronising) {
  std::vector<Nanos> gaps;
  for (const std::vector<std::size_t>& calls : channel.meetings) {
    const Meeting meeting{timelines, channel, calls};
    if (!only_synchronising || synchronises(meeting.call(0)))
      gaps.push_back(meeting.call(member).time.end - meeting.call(0).time.end);
  }
  if (gaps.empty()) return std::nullopt;
  std::ranges::nth_element(gaps, gaps.begin() + (std::ssize(gaps) / 2));
  return gaps[gaps.size() / 2];
}

/// Where all ranks end together, the shortest kernel is that of the last rank, and needs no clock.
bool shortest_is_last(const Meeting& meeting) {
  const Call& first = meeting.call(0);
  if (synchronises(first) || !meeting.timelines.front().has_clock()) return true;
  return meeting.channel.is_point_to_point && first.messages.size() == 1 &&
         meeting.call(1).messages.size() == 1;
}

/// Gives each member's wait, and the member that ended it.
std::vector<std::pair<Nanos, std::size_t>> waits_in(const Meeting& meeting,
                                                    const std::vector<Clock>& clocks) {
  const std::size_t count = meeting.calls.size();
  std::vector<std::pair<Nanos, std::size_t>> keys;
  const bool goes_by_length = shortest_is_last(meeting);
  const auto ahead = [&](std::size_t member) { return clocks[meeting.channel.members[member]].ahead; };
  keys.reserve(count);
  for (std::size_t member = 0; member < count; ++member) {
    const Interval time = meeting.call(member).time;
    keys.emplace_back(goes_by_length ? time.length() : time.start - ahead(member), member);
  }
  std::ranges::sort(keys);
  std::vector<std::pair<Nanos, std::size_t>> waits;
  for (std::size_t member = 0; member < count; ++member) {
    const Interval time = meeting.call(member).time;
    if (goes_by_length) {
      waits.emplace_back(time.length() - keys.front().first, keys.front().second);
      continue;
    }
    // A rank that had already finished did not wait for one that came later.
    const auto& [start, late] =
        *std::prev(std::ranges::upper_bound(keys, std::pair(time.end - ahead(member), count)));
    waits.emplace_back(start - (time.start - ahead(member)), late);
  }
  return waits;
}

}  // namespace

std::vector<Clock> align_clocks(const Timelines& timelines, const std::vector<Channel>& channels) {
  std::vector<Clock> clocks;
  std::vector<std::vector<std::size_t>> followers;
  for (std::size_t rank = 0; rank < timelines.size(); ++rank) {
    clocks.push_back({rank});
    followers.push_back({rank});
  }
  const auto join = [&](std::size_t a, std::size_t b, Nanos gap) {
    if (followers[clocks[a].reference].size() < followers[clocks[b].reference].size()) {
      std::swap(a, b);
      gap = -gap;
    }
    const Nanos change = clocks[a].ahead + gap - clocks[b].ahead;
    for (const std::size_t rank : std::exchange(followers[clocks[b].reference], {})) {
      clocks[rank] = {clocks[a].reference, clocks[rank].ahead + change};
      followers[clocks[a].reference].push_back(rank);
    }
  };
  // The ends of other calls agree less well, so they only join what is still apart.
  for (const bool only_synchronising : {true, false}) {
    for (const Channel& channel : channels) {
      for (std::size_t member = 1; member < channel.members.size(); ++member) {
        if (clocks[channel.members[0]].reference == clocks[channel.members[member]].reference) continue;
        if (const auto gap = usual_gap(timelines, channel, member, only_synchronising))
          join(channel.members[0], channel.members[member], *gap);
      }
    }
  }
  return clocks;
}

Waits find_waits(const Timelines& timelines, const std::vector<Channel>& channels) {
  Waits waits{align_clocks(timelines, channels), {}};
  for (const Timeline& timeline : timelines) waits.calls.emplace_back(timeline.calls.size());
  for (std::size_t index = 0; index < channels.size(); ++index) {
    const Channel& channel = channels[index];
    for (std::size_t member = 0; member < channel.members.size(); ++member) {
      for (const std::size_t call : channel.calls[member]) {
        CallWait& known = waits.calls[channel.members[member]][call];
        if (!known.is_matched) known.channel = index;
      }
    }
    for (const std::vector<std::size_t>& calls : channel.meetings) {
      const auto found = waits_in({timelines, channel, calls}, waits.clocks);
      for (std::size_t member = 0; member < calls.size(); ++member) {
        CallWait& known = waits.calls[channel.members[member]][calls[member]];
        const auto [wait, late] = found[member];
        if (!known.is_matched || wait > known.wait) known = {true, wait, channel.members[late], index};
      }
    }
  }
  return waits;
}

}  // namespace commroof::timeline
