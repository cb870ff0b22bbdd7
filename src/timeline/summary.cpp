#include "timeline/summary.hpp"

#include <algorithm>
#include <set>

#include "stats/difference.hpp"
#include "stats/quantiles.hpp"
#include "timeline/gpu_time.hpp"
#include "timeline/jobs.hpp"
#include "timeline/stragglers.hpp"
#include "timeline/transfers.hpp"
#include "timeline/windows/joined_windows.hpp"
#include "util/parallel.hpp"

namespace commroof::timeline {
namespace {

std::vector<WaitForRank> longest_waits(const MatchedJob& job, std::size_t rank) {
  constexpr std::size_t kMaxKept = 16;
  std::map<std::size_t, double> by_rank;
  job.for_each_call(rank, [&](const Call& /*call*/, const CallWait& found) {
    if (found.wait > 0) by_rank[found.late_rank] += in_microseconds(found.wait) / job.periods();
  });
  std::vector<WaitForRank> waits;
  waits.reserve(by_rank.size());
  for (const auto& [late, wait_us] : by_rank) waits.push_back({late, wait_us});
  std::ranges::stable_sort(waits, std::greater{}, &WaitForRank::wait_us);
  waits.resize(std::min(waits.size(), kMaxKept));
  return waits;
}

/// Gives what each rank did in the rounds of the search for stragglers.
RoundSplits add_ranks(const MatchedJob& job, TracedJob& summary) {
  const std::vector<std::vector<Interval>> rounds = rounds_of(job);
  RoundSplits splits(job.timelines.size());
  summary.ranks.resize(job.timelines.size());
  for_each_in_parallel(job.timelines.size(), [&](std::size_t index) {
    TracedRank& rank = summary.ranks[index] = job.timelines[index].identity;
    rank.waits_for = longest_waits(job, index);
    if (job.timelines[index].activities.empty()) return;
    if (job.stages.is_pipeline) rank.stage = static_cast<int>(job.stages.of_rank[index]);
    const GpuTime time(job, index);
    rank.step = time.split(job.windows[index], job.periods());
    for (const Interval round : rounds[index]) splits[index].push_back(time.split(round));
  });
  return job.timelines.front().has_clock() ? splits : splits_from_waits(job);
}

void add_step_times(const MatchedJob& job, TracedJob& summary) {
  std::vector<std::vector<double>> lengths(job.steps);
  std::vector<double> windows;
  for (std::size_t rank = 0; rank < job.timelines.size(); ++rank) {
    const std::vector<Step>& steps = job.timelines[rank].steps;
    for (std::size_t step = 0; step < steps.size(); ++step)
      lengths[step].push_back(in_microseconds(steps[step].time.length()));
    if (job.windows[rank].length() > 0) windows.push_back(in_microseconds(job.windows[rank].length()));
  }
  for (const std::vector<double>& of_ranks : lengths) summary.steps_us.push_back(stats::median(of_ranks));
  if (!windows.empty()) summary.step_us = stats::mean(windows) / job.periods();
}

void count_calls(const MatchedJob& job, TracedJob& summary) {
  for (std::size_t rank = 0; rank < job.timelines.size(); ++rank) {
    summary.lost_records += job.timelines[rank].lost_records;
    job.for_each_call(rank, [&](const Call& call, const CallWait& found) {
      ++summary.calls;
      if (!found.is_matched) ++summary.unmatched_calls;
      if (!call.bytes) ++summary.calls_without_size;
    });
  }
}

/// The worst stragglers with their neighbours, and then ranks from all over the job.
std::set<std::size_t> ranks_to_draw(const TracedJob& summary) {
  constexpr std::size_t kMaxDrawn = 16;
  constexpr std::size_t kMaxStragglers = 3;
  std::set<std::size_t> chosen;
  const std::size_t count = summary.ranks.size();
  for (const Straggler& late :
       std::span(summary.stragglers).first(std::min(summary.stragglers.size(), kMaxStragglers)))
    chosen.insert({late.index, late.index ^ 1U});
  const std::size_t spread = count <= kMaxDrawn ? count : kMaxDrawn - chosen.size();
  for (std::size_t i = 0; i < spread; ++i) chosen.insert(i * count / spread);
  std::erase_if(chosen, [&](std::size_t rank) { return rank >= count || !summary.ranks[rank].step; });
  return chosen;
}

/// Draws the step of median length, on one clock as far as the ranks share calls.
void add_example_step(const MatchedJob& job, TracedJob& summary) {
  constexpr Nanos kSlices = 360;
  const std::set<std::size_t> ranks = ranks_to_draw(summary);
  const std::vector<double>& lengths = summary.steps_us;
  const auto step = static_cast<std::size_t>(
      lengths.empty() ? 0 : std::ranges::find(lengths, stats::lower_median(lengths)) - lengths.begin());
  std::map<std::size_t, Nanos> start_by_clock;
  const auto own_time = [&](std::size_t rank) {
    return job.steps == 0 ? job.windows[rank] : job.timelines[rank].steps[step].time;
  };
  for (const std::size_t rank : ranks) {
    const Clock& clock = job.waits.clocks[rank];
    const Nanos start = own_time(rank).start - clock.ahead;
    Nanos& earliest = start_by_clock.try_emplace(clock.reference, start).first->second;
    earliest = std::min(earliest, start);
  }
  const auto start_of = [&](std::size_t rank) {
    return start_by_clock.at(job.waits.clocks[rank].reference) + job.waits.clocks[rank].ahead;
  };
  Nanos length = 0;
  for (const std::size_t rank : ranks) length = std::max(length, own_time(rank).end - start_of(rank));
  if (length < kSlices) return;
  summary.example_step_us = in_microseconds(length);
  for (const std::size_t rank : ranks)
    summary.ranks[rank].example_step =
        GpuTime(job, rank).slices({start_of(rank), start_of(rank) + length}, kSlices);
}

std::optional<bool> do_ranks_share_a_gpu(const Timelines& timelines) {
  std::set<std::string_view> gpus;
  for (const Timeline& timeline : timelines) {
    if (!timeline.gpu_uuid) return std::nullopt;
    gpus.insert(*timeline.gpu_uuid);
  }
  return gpus.size() < timelines.size();
}

TracedJob summarize(Timelines timelines) {
  const Timeline& first = timelines.front();
  TracedJob summary{.name = name_of_job(timelines),
                    .profiler = first.profiler,
                    .world_size = first.world_size,
                    .gpu = first.gpu,
                    .visible_gpus = first.visible_gpus,
                    .shares_gpu = do_ranks_share_a_gpu(timelines)};
  const MatchedJob job = first.profiler == Profiler::recorder ? join_windows(std::move(timelines), summary)
                                                              : MatchedJob(std::move(timelines));
  const RoundSplits splits = add_ranks(job, summary);
  add_step_times(job, summary);
  count_calls(job, summary);
  summary.transfers = summarize_transfers(job);
  summary.stragglers = find_stragglers(job, splits);
  add_example_step(job, summary);
  return summary;
}

}  // namespace

std::vector<TracedJob> summarize_jobs(Timelines timelines) {
  std::vector<TracedJob> jobs;
  std::map<std::string, int> jobs_by_name;
  for (Timelines& of_job : sort_into_jobs(std::move(timelines)))
    ++jobs_by_name[jobs.emplace_back(summarize(std::move(of_job))).name];
  std::map<std::string, int> named;
  for (TracedJob& job : jobs) {
    if (jobs_by_name[job.name] > 1) job.name += fmt::format(" (recording {})", ++named[job.name]);
  }
  return jobs;
}

}  // namespace commroof::timeline
