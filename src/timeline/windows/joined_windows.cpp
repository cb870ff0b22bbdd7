#include "timeline/windows/joined_windows.hpp"

#include <map>

#include "timeline/recording.hpp"
#include "timeline/windows/left_out.hpp"
#include "timeline/windows/splicer.hpp"
#include "util/parallel.hpp"

namespace commroof::timeline {
namespace {

using MatchedWindows = std::vector<MatchedWindow>;

/// A start-up can compute much, so the first window and those without steps count for less.
Nanos weight_of(const MatchedWindows& windows) {
  Nanos weight = 0;
  for (const MatchedWindow& window : windows)
    weight += window.compute * (window.shared.is_first ? 1 : 8) * (window.steps.empty() ? 1 : 3);
  return weight;
}

Nanos length_of(const std::vector<SharedWindow>& windows) {
  Nanos length = 0;
  for (const SharedWindow& window : windows) length += window.time.length();
  return length;
}

/// Keeps the windows that have the same ranks and the same kind of step, and among those kinds the busiest.
MatchedWindows alike_windows(const Timelines& timelines, const std::vector<SharedWindow>& shared) {
  std::vector<std::optional<MatchedWindow>> matched(shared.size());
  for_each_in_parallel(shared.size(),
                       [&](std::size_t index) { matched[index].emplace(timelines, shared[index]); });
  std::map<std::pair<std::size_t, std::vector<std::size_t>>, MatchedWindows> by_kind;
  for (std::optional<MatchedWindow>& window : matched)
    by_kind[{window->kernels_per_step, window->shared.ranks}].push_back(std::move(*window));
  const auto best =
      std::ranges::max_element(by_kind, {}, [](const auto& kind) { return weight_of(kind.second); });
  return best == by_kind.end() ? MatchedWindows{} : std::move(best->second);
}

bool has_steps(const MatchedWindows& windows) { return !windows.empty() && !windows.front().steps.empty(); }

MatchedWindows choose_windows(const Timelines& timelines) {
  MatchedWindows chosen;
  Nanos length = 0;
  for (const std::vector<SharedWindow>& shared : find_shared_windows(timelines)) {
    if (length_of(shared) < 2 * length) continue;
    length = length_of(shared);
    MatchedWindows windows = alike_windows(timelines, shared);
    // Fewer ranks are better only if the time that more of them share shows another phase of the job.
    if (chosen.empty() ||
        (has_steps(windows) && windows.front().kernels_per_step != chosen.front().kernels_per_step &&
         weight_of(windows) > weight_of(chosen)))
      chosen = std::move(windows);
  }
  if (chosen.size() < 2 || !chosen.front().shared.is_first) return chosen;
  // The first window may hold the start-up, so it is used only if the others have too little.
  Nanos later_compute = 0;
  for (const MatchedWindow& window : std::span(chosen).subspan(1)) later_compute += window.compute;
  if (later_compute * 2 >= chosen.front().compute) chosen.erase(chosen.begin());
  return chosen;
}

void add_bytes_of_calls(Timeline& timeline) {
  timeline.identity.bytes.reset();
  for (const Call& call : timeline.calls) {
    if (call.bytes) timeline.identity.bytes = timeline.identity.bytes.value_or(0) + *call.bytes;
  }
}

}  // namespace

MatchedJob join_windows(Timelines timelines, TracedJob& summary) {
  summary.has_times = std::ranges::any_of(timelines, &Timeline::has_times);
  if (!summary.has_times) return MatchedJob(std::move(timelines));
  MatchedWindows windows = choose_windows(timelines);
  describe_what_is_left_out(timelines, windows, summary);
  for (Timeline& timeline : timelines) {
    timeline.activities = std::vector<Activity>();
    timeline.calls = std::vector<Call>();
    timeline.has_times = true;
  }
  Splicer splicer(timelines);
  for (MatchedWindow& window : windows) {
    splicer.append(window);
    window.timelines.clear();
  }
  for (Timeline& timeline : timelines) {
    add_figures_of_file(timeline);
    add_bytes_of_calls(timeline);
  }
  summary.windows = windows.size();
  return MatchedJob(std::move(timelines), splicer.take_channels());
}

}  // namespace commroof::timeline
