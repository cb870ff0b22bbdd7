#include "result/traced_job.hpp"

#include <algorithm>

#include "util/rank_list.hpp"

namespace commroof {

std::optional<TimeSplit> mean_split(std::span<const TracedRank> ranks) {
  const auto count =
      std::ranges::count_if(ranks, [](const TracedRank& rank) { return rank.step.has_value(); });
  if (count == 0) return std::nullopt;
  TimeSplit mean;
  for (const auto part : {&TimeSplit::compute_us, &TimeSplit::hidden_us, &TimeSplit::transfer_us,
                          &TimeSplit::wait_us, &TimeSplit::pipeline_wait_us, &TimeSplit::unsplit_us,
                          &TimeSplit::idle_us, &TimeSplit::launch_gaps_us, &TimeSplit::host_gaps_us}) {
    for (const TracedRank& rank : ranks)
      mean.*part += rank.step.value_or(TimeSplit{}).*part / static_cast<double>(count);
  }
  return mean;
}

std::optional<TimeSplit> mean_split(const TracedJob& job) { return mean_split(job.ranks); }

std::vector<int> missing_ranks(const TracedJob& job) {
  std::vector<int> traced;
  for (const TracedRank& rank : job.ranks) {
    if (!rank.rank) return {};
    if (rank.step || job.profiler == Profiler::inspector || !job.has_times) traced.push_back(*rank.rank);
  }
  sort_unique(traced);
  return ranks_without(ranks_below(job.world_size.value_or(0)), traced);
}

double share_of_pauses(const TracedJob& job) {
  const double steps_us = job.step_us * static_cast<double>(job.steps_us.size());
  return job.pauses_us > 0 ? job.pauses_us / (job.pauses_us + steps_us) : 0;
}

std::string_view period_of(const TracedJob& job) { return job.steps_us.empty() ? "the trace" : "a step"; }

std::string describe_call(const TracedTransfer& transfer) {
  if (transfer.collective == Collective::all_reduce && transfer.bytes == 0U) return "barrier";
  const std::string_view name = transfer.collective ? name_of(*transfer.collective) : "collective";
  if (!transfer.bytes) return fmt::format("{} of unknown size", name);
  return fmt::format("{} of {}{}", name, transfer.sizes_vary ? "about " : "", format_size(*transfer.bytes));
}

std::string name_of_group(const TracedTransfer& transfer) {
  return transfer.description.value_or(transfer.group.value_or("unnamed"));
}

}  // namespace commroof
