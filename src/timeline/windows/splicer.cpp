#include "timeline/windows/splicer.hpp"

#include <utility>

namespace commroof::timeline {

void Splicer::append_events(const MatchedWindow& window, Interval time, bool is_last, NewPlaces& places) {
  for (const std::size_t rank : window.shared.ranks) {
    const Timeline& from = window.timelines[rank];
    Timeline& to = timelines_[rank];
    const Interval own{time.start + window.ahead[rank], time.end + window.ahead[rank]};
    const Nanos change = end_ - own.start;
    for (Activity activity : beginning_in(from.activities, own)) {
      // What follows a seam never ran beside this kernel.
      if (is_last) activity.time.end = std::min(activity.time.end, own.end);
      activity.time = {activity.time.start + change, activity.time.end + change};
      if (activity.launched != kNever) activity.launched += change;
      to.activities.push_back(activity);
    }
    for (const Call& call : beginning_in(from.calls, own)) {
      places[rank][static_cast<std::size_t>(&call - from.calls.data())] = to.calls.size();
      to.calls.emplace_back(call).time = {call.time.start + change, call.time.end + change};
    }
    if (!window.steps.empty()) to.steps.push_back({std::ssize(to.steps), {end_, end_ + time.length()}});
  }
  end_ += time.length();
}

void Splicer::append_channel(const Channel& channel, const NewPlaces& places) {
  const auto place_of = [&](std::size_t member, std::size_t call) {
    return places[channel.members[member]][call];
  };
  std::vector<std::vector<std::size_t>> calls(channel.members.size());
  for (std::size_t member = 0; member < calls.size(); ++member) {
    for (const std::size_t call : channel.calls[member]) {
      if (const auto place = place_of(member, call)) calls[member].push_back(*place);
    }
  }
  if (std::ranges::all_of(calls, &std::vector<std::size_t>::empty)) return;
  const auto caller = static_cast<std::size_t>(
      std::ranges::find_if_not(calls, &std::vector<std::size_t>::empty) - calls.begin());
  const CommKernel* const kernel =
      channel.group.name.empty() ? timelines_[channel.members[caller]].calls[calls[caller].front()].kernel
                                 : nullptr;
  const auto [entry, is_new] = channels_.try_emplace(
      {channel.group.name, channel.members, channel.is_point_to_point, channel.has_unknown_peers, kernel},
      channel);
  Channel& joined = entry->second;
  if (is_new) {
    joined.calls.assign(calls.size(), {});
    joined.meetings.clear();
  }
  for (std::size_t member = 0; member < calls.size(); ++member)
    std::ranges::copy(calls[member], std::back_inserter(joined.calls[member]));
  for (const std::vector<std::size_t>& meeting : channel.meetings) {
    std::vector<std::size_t> kept;
    for (std::size_t member = 0; member < meeting.size(); ++member) {
      if (const auto place = place_of(member, meeting[member])) kept.push_back(*place);
    }
    if (kept.size() == meeting.size()) joined.meetings.push_back(std::move(kept));
  }
}

void Splicer::append(const MatchedWindow& window) {
  NewPlaces places;
  for (const Timeline& timeline : window.timelines) places.emplace_back(timeline.calls.size());
  const std::vector<Interval> parts = window.steps.empty() ? std::vector{window.shared.time} : window.steps;
  for (std::size_t part = 0; part < parts.size(); ++part)
    append_events(window, parts[part], part + 1 == parts.size() || parts[part + 1].start != parts[part].end,
                  places);
  for (const Channel& channel : window.channels) append_channel(channel, places);
}

std::vector<Channel> Splicer::take_channels() {
  std::vector<Channel> channels;
  for (auto& [key, channel] : std::exchange(channels_, {})) channels.push_back(std::move(channel));
  return channels;
}

}  // namespace commroof::timeline
