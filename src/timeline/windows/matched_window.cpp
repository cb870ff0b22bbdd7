#include "timeline/windows/matched_window.hpp"

#include "stats/quantiles.hpp"
#include "timeline/coverage.hpp"
#include "timeline/waits.hpp"
#include "timeline/windows/repetition.hpp"

namespace commroof::timeline {
namespace {

Interval moved(Interval time, Nanos change) { return {time.start + change, time.end + change}; }

double median_length(const std::vector<Interval>& steps) {
  std::vector<double> lengths;
  lengths.reserve(steps.size());
  for (const Interval step : steps) lengths.push_back(static_cast<double>(step.length()));
  return stats::median(std::move(lengths));
}

/// In a window that is shorter than two steps, layers repeat too. But much other work then lies around them.
bool is_part_of_a_longer_step(const std::vector<Interval>& steps, const Coverage& compute,
                              const SharedWindow& window) {
  const Nanos within = compute.within({steps.front().start, steps.back().end});
  const Nanos around =
      compute.within({window.is_first ? steps.front().start : window.time.start, window.time.end}) - within;
  return around > (within / 4) + (3 * within / std::ssize(steps));
}

/// The first step may lack kernels that were queued before the window, and the next few may still warm up.
void drop_first_steps(std::vector<Interval>& steps) {
  if (steps.size() < 4) return;
  const double usual = median_length(steps);
  const auto steady =
      std::find_if(steps.begin() + 1, steps.begin() + (std::ssize(steps) / 3),
                   [&](Interval step) { return static_cast<double>(step.length()) < 1.5 * usual; });
  steps.erase(steps.begin(), steady);
}

/// Drops the long steps in which all GPUs are mostly idle, as when a server has no requests, and returns
/// their length. If one rank holds the others up, their kernels wait and the step stays.
Nanos drop_pauses(MatchedWindow& window) {
  const auto limit = static_cast<Nanos>(5 * median_length(window.steps));
  std::vector<Interval> pauses = window.steps;
  std::erase_if(pauses, [&](Interval step) { return step.length() <= limit; });
  for (const std::size_t rank : window.shared.ranks) {
    if (pauses.empty()) break;
    std::vector<Interval> activities;
    for (const Activity& activity : window.timelines[rank].activities) activities.push_back(activity.time);
    const Coverage busy(std::move(activities));
    std::erase_if(pauses,
                  [&](Interval step) { return busy.within(moved(step, window.ahead[rank])) * 2 >= limit; });
  }
  std::erase_if(window.steps, [&](Interval step) {
    return std::ranges::binary_search(pauses, step.start, {}, &Interval::start);
  });
  return Coverage(std::move(pauses)).total();
}

/// A start-up hands out the weights with broadcasts, which repeat like steps.
bool only_broadcasts(const Timeline& timeline, const std::vector<Interval>& steps) {
  return std::ranges::all_of(beginning_in(timeline.calls, {steps.front().start, steps.back().end}),
                             [](const Call& call) { return call.collective == Collective::broadcast; });
}

}  // namespace

MatchedWindow::MatchedWindow(const Timelines& all, SharedWindow window)
    : shared(std::move(window)), timelines(cut_out(all, shared)), channels(match_calls(timelines)) {
  // The first rank makes the steps of all windows alike, where the one with the most calls would vary.
  const auto caller =
      std::ranges::find_if(shared.ranks, [&](std::size_t rank) { return !timelines[rank].calls.empty(); });
  const std::size_t reference = caller == shared.ranks.end() ? shared.ranks.front() : *caller;
  const std::vector<Clock> clocks = align_clocks(timelines, channels);
  for (const Clock& clock : clocks)
    ahead.push_back(clock.reference == clocks[reference].reference ? clock.ahead - clocks[reference].ahead
                                                                   : 0);

  Repetition repetition = find_repetition(timelines[reference]);
  steps = std::move(repetition.steps);
  const auto [least, most] = std::ranges::minmax(ahead);
  shared.time = {shared.time.start - least, std::max(shared.time.start - least, shared.time.end - most)};
  std::erase_if(steps,
                [&](Interval step) { return step.start < shared.time.start || step.end > shared.time.end; });
  const Coverage kernels(intervals_of(timelines[reference], Activity::Kind::compute));
  if (steps.empty() || only_broadcasts(timelines[reference], steps) ||
      is_part_of_a_longer_step(steps, kernels, shared)) {
    steps.clear();
    compute = kernels.total();
    return;
  }
  kernels_per_step = repetition.kernels_per_step;
  drop_first_steps(steps);
  pauses = drop_pauses(*this);
  for (const Interval step : steps) compute += kernels.within(step) + 1;
}

}  // namespace commroof::timeline
