#include "timeline/recording.hpp"

#include <algorithm>
#include <numeric>

#include "timeline/call_collector.hpp"
#include "timeline/comm_kernels.hpp"
#include "timeline/coverage.hpp"
#include "timeline/steps.hpp"
#include "util/regex.hpp"

namespace commroof::timeline {
namespace {

/// Profilers sometimes give a kernel the time 0, which would stretch the trace over decades.
constexpr Nanos kMaxDistance = Nanos{24} * 3600 * 1'000'000 * kMicrosecond;

std::vector<std::size_t> order_of_starts(const std::vector<GpuEvent>& events) {
  std::vector<std::size_t> order(events.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return events[index].time.start; });
  return order;
}

bool has_kernels(const Timeline& timeline) {
  return std::ranges::any_of(timeline.activities,
                             [](const Activity& activity) { return activity.kind != Activity::Kind::copy; });
}

/// A rank may touch another GPU in passing. Only a process that communicates on several is several ranks.
/// Returns the GPUs that were left out although they did a real part of the work.
std::vector<int> keep_gpus_of_ranks(Timelines& timelines) {
  std::ranges::stable_sort(timelines, std::greater{}, [](const Timeline& timeline) {
    return std::pair(timeline.identity.comm_kernels > 0, timeline.activities.size());
  });
  const auto communicating = static_cast<std::size_t>(std::ranges::count_if(
      timelines, [](const Timeline& timeline) { return timeline.identity.comm_kernels > 0; }));
  if (communicating <= 1 && !timelines.front().identity.rank) return {};
  const std::size_t kept = std::max<std::size_t>(communicating, 1);
  std::vector<int> left_out;
  for (const Timeline& other : std::span(timelines).subspan(kept)) {
    if (other.activities.size() * 20 > timelines.front().activities.size())
      left_out.push_back(other.identity.device.value());
  }
  timelines.resize(kept);
  for (Timeline& timeline : timelines) {
    if (kept > 1) timeline.identity.rank = timeline.world_size = std::nullopt;
  }
  std::ranges::sort(left_out);
  return left_out;
}

}  // namespace

void add_figures_of_file(Timeline& timeline) {
  const std::vector<Interval> kernels = intervals_of(timeline, Activity::Kind::communication);
  const Coverage compute(intervals_of(timeline, Activity::Kind::compute));
  timeline.identity.comm_kernels = kernels.size();
  timeline.identity.comm_us = in_microseconds(Coverage(kernels).total());
  timeline.identity.exposed_us = in_microseconds(compute.with(kernels).total() - compute.total());
}

std::uint32_t Recording::index_of_name(const std::string& name) {
  const auto [entry, is_new] = names_.try_emplace(name, static_cast<std::uint32_t>(names_.size()));
  if (is_new) common.names.push_back(name);
  return entry->second;
}

Group& Recording::group_named(const std::string& name) {
  const auto [entry, is_new] = groups_.try_emplace(name, common.groups.size());
  if (is_new) common.groups.push_back({name});
  return common.groups[entry->second];
}

bool marks_a_step(std::string_view name) {
  // vLLM and SGLang mark each pass through their model.
  static const Regex kMark(R"(^(ProfilerStep#\d|execute_(\d+_)?context_|step\[[A-Z]))");
  return (name.starts_with('P') || name.starts_with('e') || name.starts_with('s')) && kMark.matches(name);
}

void Recording::add_step(std::string_view name, Interval time) {
  static const Regex kNumber(R"(^ProfilerStep#(\d+))");
  const auto number = kNumber.search(name);
  marks_.push_back({number ? parse_count(number->at(1)) : std::nullopt, time});
}

Timeline Recording::timeline_of(GpuEvents& gpu) {
  Timeline timeline = common;
  timeline.gpu = gpu.gpu;
  std::vector<const CommKernel*> kernel_of_name;
  kernel_of_name.reserve(common.names.size());
  for (const std::string& name : common.names) kernel_of_name.push_back(find_comm_kernel(name));
  const std::vector<std::size_t> order = order_of_starts(gpu.events);
  const Nanos middle = gpu.events[order[order.size() / 2]].time.start;
  const auto is_misdated = [&](Interval time) {
    return common.recorded.empty() &&
           (time.start < middle - kMaxDistance || time.end > middle + kMaxDistance);
  };

  std::erase_if(timeline.calls, [&](const Call& call) { return is_misdated(call.time); });
  CallCollector calls(*this, groups_);
  timeline.activities.reserve(order.size());
  for (const std::size_t index : order) {
    const GpuEvent& event = gpu.events[index];
    if (is_misdated(event.time)) {
      ++misdated_events;
      continue;
    }
    const auto found = launches.find(event.correlation);
    const LaunchCall* const launch = found == launches.end() ? nullptr : &found->second;
    Activity& activity = timeline.activities.emplace_back(
        Activity{event.time, launch != nullptr ? launch->start : kNever, event.name,
                 event.is_copy ? Activity::Kind::copy : Activity::Kind::compute,
                 event.in_graph || (launch != nullptr && launch->is_graph)});
    const auto facts = gpu.facts.find(index);
    if (event.is_copy || (kernel_of_name[event.name] == nullptr && facts == gpu.facts.end())) continue;
    activity.kind = Activity::Kind::communication;
    calls.add({.time = event.time,
               .kernel = kernel_of_name[event.name],
               .stream = event.stream,
               .in_graph = activity.in_graph},
              facts == gpu.facts.end() ? nullptr : &facts->second, launch);
  }
  gpu = {};
  calls.move_into(timeline);
  add_figures_of_file(timeline);
  std::vector<StepMark> marks = marks_;
  std::erase_if(marks, [&](const StepMark& mark) { return is_misdated(mark.time); });
  add_steps(std::move(marks), timeline);
  return timeline;
}

Timelines Recording::take_timelines() {
  for (std::vector<HostCall>* const calls : {&enclosing_calls, &queued_calls}) {
    std::ranges::sort(*calls, {}, [](const HostCall& call) {
      return std::tuple(call.thread, call.time.start, -call.time.end);
    });
  }
  Timelines timelines;
  for (auto& [device, gpu] : gpus) {
    if (gpu.events.empty()) continue;
    Timeline timeline = timeline_of(gpu);
    timeline.identity.device = device;
    if (has_kernels(timeline)) timelines.push_back(std::move(timeline));
  }
  common.calls.clear();
  if (timelines.empty()) add_figures_of_file(timelines.emplace_back(common));
  gpus_left_out = keep_gpus_of_ranks(timelines);
  return timelines;
}

}  // namespace commroof::timeline
