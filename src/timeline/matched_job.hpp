#pragma once

#include "timeline/stages.hpp"
#include "timeline/steps.hpp"
#include "timeline/waits.hpp"

namespace commroof::timeline {

/// The timelines of a job, with their calls found on each other.
struct MatchedJob {
  /// The calls are matched here, unless `known` gives their channels.
  explicit MatchedJob(Timelines all, std::optional<std::vector<Channel>> known = {})
      : timelines(std::move(all)) {
    keep_common_steps(timelines);
    channels = known ? std::move(*known) : match_calls(timelines);
    waits = find_waits(timelines, channels);
    stages = find_stages(timelines, channels);
    for (const Timeline& timeline : timelines) {
      windows.push_back(window_of(timeline));
      steps = std::max(steps, timeline.steps.size());
    }
  }

  /// What a total is divided by to give the figure of a step.
  [[nodiscard]] double periods() const { return static_cast<double>(std::max<std::size_t>(steps, 1)); }

  /// Calls `visit(call, wait)` for each call of a rank that begins in its window.
  void for_each_call(std::size_t rank, const auto& visit) const {
    for (std::size_t index = 0; index < timelines[rank].calls.size(); ++index) {
      const Call& call = timelines[rank].calls[index];
      if (steps == 0 || windows[rank].holds(call.time.start)) visit(call, waits.calls[rank][index]);
    }
  }

  Timelines timelines;
  std::vector<Channel> channels;
  Waits waits;
  Stages stages;
  std::vector<Interval> windows;
  std::size_t steps = 0;
};

}  // namespace commroof::timeline
