#include "timeline/windows/left_out.hpp"

#include <set>

namespace commroof::timeline {
namespace {

Interval span_of(const MatchedWindow& window) {
  return window.steps.empty() ? window.shared.time
                              : Interval{window.steps.front().start, window.steps.back().end};
}

/// One use may be the barrier at the job's end. A second one shows regular use.
std::uint64_t count_missed_groups(const Timelines& timelines, const std::vector<MatchedWindow>& used) {
  const Nanos since = span_of(used.front()).start;
  std::set<std::string_view> in_use;
  std::set<std::string_view> seen;
  for (const std::size_t rank : used.front().shared.ranks) {
    const Timeline& timeline = timelines[rank];
    for (const MatchedWindow& window : used) {
      for (const Call& call : beginning_in(timeline.calls, span_of(window))) {
        if (call.group) seen.insert(timeline.groups[*call.group].name);
      }
    }
    for (const Group& group : timeline.groups) {
      if (std::ranges::count_if(group.used_at, [&](Nanos time) { return time > since; }) >= 2)
        in_use.insert(group.name);
    }
  }
  return static_cast<std::uint64_t>(
      std::ranges::count_if(in_use, [&](std::string_view name) { return !seen.contains(name); }));
}

/// The start-up does not count. Nor does a rank's window that is only somewhat longer than those of the
/// others.
double share_of_calls_left_out(const Timeline& timeline, const std::vector<MatchedWindow>& used) {
  constexpr std::size_t kLongerWindow = 3;
  std::size_t kept = 0;
  std::size_t left_out = 0;
  for (Interval recorded : timeline.recorded) {
    if (recorded.start == timeline.recorded.front().start && used.front().shared.is_first)
      recorded.start = std::max(recorded.start, span_of(used.front()).start);
    std::size_t own = 0;
    for (const MatchedWindow& window : used) {
      const Interval time = window.shared.time;
      own += beginning_in(timeline.calls,
                          {std::max(time.start, recorded.start), std::min(time.end, recorded.end)})
                 .size();
    }
    const std::size_t all = beginning_in(timeline.calls, recorded).size();
    const bool is_start_up = recorded.end == timeline.recorded.front().end && own == 0;
    kept += own;
    if (all > own * kLongerWindow && !is_start_up) left_out += all - own;
  }
  return kept == 0 ? 0 : static_cast<double>(left_out) / static_cast<double>(kept + left_out);
}

/// The shortest time for which a rank has recorded since its last kernel ended.
Nanos silence_at_end(const Timelines& timelines) {
  std::optional<Nanos> silence;
  for (const Timeline& timeline : timelines) {
    if (timeline.activities.empty() || timeline.recorded.empty()) continue;
    const Nanos last = timeline.activities.back().time.end;
    Nanos own = 0;
    for (const Interval time : timeline.recorded)
      own += std::max<Nanos>(time.end - std::max(time.start, last), 0);
    silence = std::min(silence.value_or(own), timeline.has_exited ? 0 : own);
  }
  return silence.value_or(0);
}

}  // namespace

void describe_what_is_left_out(const Timelines& timelines, const std::vector<MatchedWindow>& used,
                               TracedJob& summary) {
  summary.silence_us = in_microseconds(silence_at_end(timelines));
  if (used.empty()) return;
  for (const MatchedWindow& window : used) summary.pauses_us += in_microseconds(window.pauses);
  for (const Timeline& timeline : timelines)
    summary.left_out_share = std::max(summary.left_out_share, share_of_calls_left_out(timeline, used));
  if (!used.front().steps.empty()) summary.missed_groups = count_missed_groups(timelines, used);
}

}  // namespace commroof::timeline
