#include <algorithm>
#include <map>

#include "diagnosis/traces/trace_findings.hpp"
#include "stats/difference.hpp"
#include "stats/quantiles.hpp"

namespace commroof::diagnosis {
namespace {

constexpr double kLongWait = 0.1;  ///< A share of a step.

/// If most ranks are slow, they are the typical ones, and only the fast ones stand out.
std::optional<Finding> early_ranks(const TracedJob& job) {
  std::map<std::optional<int>, std::vector<double>> waits_by_stage;
  for (const TracedRank& rank : job.ranks) {
    if (rank.step) waits_by_stage[rank.stage].push_back(rank.step->wait_us);
  }
  std::map<std::optional<int>, double> usual_us;
  for (const auto& [stage, waits] : waits_by_stage) usual_us[stage] = stats::median(waits);
  std::vector<std::size_t> early;
  double longest_us = 0;
  for (std::size_t index = 0; index < job.ranks.size(); ++index) {
    const TracedRank& rank = job.ranks[index];
    if (!rank.step || rank.step->wait_us - usual_us[rank.stage] < kLongWait * job.step_us) continue;
    early.push_back(index);
    longest_us = std::max(longest_us, rank.step->wait_us);
  }
  if (early.empty()) return std::nullopt;
  return Finding{.id = FindingId::cannot_tell,
                 .message = fmt::format("Most ranks are late, and keep {} waiting for up to {} of {}.",
                                        describe_traced_ranks(job, early),
                                        with_share_of_step(longest_us, job), period_of(job)),
                 .remedy =
                     "Check whether the early ranks have less work. If not, all the others are slow: compare "
                     "their clocks and their inputs."};
}

}  // namespace

std::optional<Finding> find_unexplained_waits(const TracedJob& job) {
  const std::optional<TimeSplit> split = mean_split(job);
  if (!split || !job.stragglers.empty() || !(job.step_us > 0)) return std::nullopt;
  std::vector<double> caused_us(job.ranks.size());
  double all_us = 0;
  for (const TracedRank& rank : job.ranks) {
    for (const WaitForRank& wait : rank.waits_for) {
      if (job.ranks.at(wait.index).stage != rank.stage) continue;
      caused_us[wait.index] += wait.wait_us;
      all_us += wait.wait_us;
    }
  }
  const auto most = std::ranges::max_element(caused_us);
  Finding finding{
      .id = FindingId::cannot_tell,
      .message = "The ranks wait long for each other, but no rank is late again and again.",
      .remedy =
          "Record ten steps or more. If the late rank keeps changing, look for inputs of uneven length, "
          "pauses of the garbage collector or the data loader, and unevenly loaded experts."};
  if (split->wait_us >= kLongWait * job.step_us && *most > 0.75 * all_us) {
    finding.message =
        fmt::format("Most of the waiting is for {}, but {}.",
                    job.ranks[static_cast<std::size_t>(most - caused_us.begin())].name,
                    job.steps_us.size() == 1 ? "in a single step it may just have started its profiler last"
                                             : "it is not late in enough steps to be called a straggler");
    return finding;
  }
  return split->wait_us >= 2 * kLongWait * job.step_us ? finding : early_ranks(job);
}

std::optional<Finding> find_uneven_stages(const TracedJob& job) {
  constexpr double kUneven = 1.1;
  if (!job.stragglers.empty()) return std::nullopt;
  std::map<int, std::vector<std::size_t>> ranks_by_stage;
  for (std::size_t index = 0; index < job.ranks.size(); ++index) {
    if (job.ranks[index].stage && job.ranks[index].step)
      ranks_by_stage[*job.ranks[index].stage].push_back(index);
  }
  if (ranks_by_stage.empty()) return std::nullopt;
  const auto work_us = [&](const auto& stage) {
    std::vector<double> times;
    times.reserve(stage.second.size());
    for (const std::size_t index : stage.second) times.push_back(job.ranks[index].step->own_us());
    return stats::mean(times);
  };
  const auto [least, most] = std::ranges::minmax_element(ranks_by_stage, {}, work_us);
  if (work_us(*most) <= kUneven * work_us(*least)) return std::nullopt;
  return Finding{
      .id = FindingId::cannot_tell,
      .message = fmt::format(
          "The busiest pipeline stage is that of {}. Without its communication it takes {} of {}, and the "
          "least busy stage takes {}. The traces do not show whether that is by design.",
          describe_traced_ranks(job, most->second), format_time(work_us(*most)), period_of(job),
          format_time(work_us(*least))),
      .remedy =
          "If that stage has more work, spread the layers more evenly. If not, check its GPUs and its CPUs."};
}

}  // namespace commroof::diagnosis
