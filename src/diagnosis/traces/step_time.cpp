
#include "diagnosis/traces/trace_findings.hpp"

namespace commroof::diagnosis {
namespace {

/// Shares of a step.
constexpr double kMinorCommunication = 0.1;
constexpr double kLargePart = 0.2;

std::string describe_exposed(const TimeSplit& split) {
  Strings parts;
  for (const auto& [time_us, what] : {std::pair{split.transfer_us, "is the transfer"},
                                      {split.wait_us, "is waiting for other ranks"},
                                      {split.pipeline_wait_us, "is waiting for other pipeline stages"},
                                      {split.unsplit_us, "could be transfer or waiting"}}) {
    if (time_us > split.exposed_us() / 200) parts.push_back(fmt::format("{} {}", format_time(time_us), what));
  }
  if (parts.empty()) return "";
  if (split.unsplit_us == split.exposed_us())
    return " How much of that is waiting for other ranks is unknown.";
  return fmt::format(" Of that, {}.", join_in_prose(parts));
}

std::string describe_split(const TracedJob& job, const TimeSplit& split) {
  std::string text =
      fmt::format("In {} of {}, {} computes for {} and is idle for {}.", period_of(job),
                  format_time(job.step_us), job.ranks.size() > 1 ? "the average GPU" : "the GPU",
                  with_share_of_step(split.all_compute_us(), job), with_share_of_step(split.idle_us, job));
  if (const double queued_us = split.idle_us - split.late_launches_us();
      queued_us > kLargePart * job.step_us) {
    text += fmt::format(
        " For {} of the idle time it has kernels queued, so it waits for something that the trace does not "
        "show.",
        format_time(queued_us));
  }
  if (job.calls == 0) return text + " It runs no kernel that commroof knows as communication.";
  text += fmt::format(" Exposed communication, which no compute hides, takes {}.{}",
                      with_share_of_step(split.exposed_us(), job), describe_exposed(split));
  if (split.hidden_us > job.step_us / 1000)
    text += fmt::format(" Compute hides another {}.", format_time(split.hidden_us));
  return text;
}

std::string headline_of_step(const TracedJob& job, const TimeSplit& split) {
  const auto share = [&](double time_us) {
    return fmt::format("{} of {}", format_percent(time_us / job.step_us), period_of(job));
  };
  const bool is_partial = !missing_ranks(job).empty() || (job.ranks.size() == 1 && job.calls > 0);
  const std::string idle = split.idle_us > kLargePart * job.step_us
                               ? fmt::format(" The GPU is idle for {}.", share(split.idle_us))
                               : "";
  if (job.calls == 0) return "This trace has no communication." + idle;
  if (is_partial) {
    return fmt::format("Communication takes {} on {}, and the other ranks are missing.",
                       share(split.exposed_us()), job.ranks.size() == 1 ? "this rank" : "these ranks");
  }
  if (split.exposed_us() < kMinorCommunication * job.step_us)
    return fmt::format("Communication is not the problem{}: it takes {}.{}",
                       may_lack_ranks(job) ? " for these ranks" : "", share(split.exposed_us()), idle);
  if (split.pipeline_wait_us > split.exposed_us() / 2)
    return fmt::format("Pipeline stages wait for each other for {}.", share(split.pipeline_wait_us));
  if (split.wait_us > split.exposed_us() / 2) {
    return fmt::format(
        "Communication takes {}. Most of that is waiting, but no rank is late again and again.",
        share(split.exposed_us()));
  }
  return fmt::format(
      "Communication takes {}{}.", share(split.exposed_us()),
      split.transfer_us > split.exposed_us() / 2 ? ", and most of that is the transfer itself" : "");
}

/// Inspector's records have no compute in them, so they show no share of a step.
Finding describe_calls_alone(const TracedJob& job) {
  double total_us = 0;
  double wait_us = 0;
  for (const TracedRank& rank : job.ranks) {
    total_us += rank.comm_us / static_cast<double>(job.ranks.size());
    for (const WaitForRank& wait : rank.waits_for)
      wait_us += wait.wait_us / static_cast<double>(job.ranks.size());
  }
  return {.id = FindingId::step_time,
          .message = fmt::format(
              "The average rank spends {} in the recorded operations{}.", format_time(total_us),
              wait_us > total_us / 100 ? fmt::format(", and at least {} of that is waiting for other ranks",
                                                     format_percent(wait_us / total_us))
                                       : ""),
          .headline = job.unmatched_calls * 2 < job.calls
                          ? "No rank keeps the others waiting. What communication costs the job is unknown."
                          : "Cannot tell, because too few operations were recorded on all ranks."};
}

Finding describe_recording_without_kernels(const TracedJob& job) {
  if (job.transfers.empty()) {
    return {.id = FindingId::cannot_tell,
            .message = "The recorder saw no kernel and no collective while all ranks were recording.",
            .remedy = "Let the job run for longer, or give commroof profile a shorter --delay.",
            .headline = "Cannot tell, because nothing was recorded."};
  }
  const TracedTransfer& first = job.transfers.front();
  return {
      .id = FindingId::cannot_tell,
      .message = fmt::format("The recorder saw {} of NCCL, but not their kernels, so it has no times. Most "
                             "bytes are in {:.0f} × {} on each rank. A call in a CUDA graph counts once.",
                             counted(job.calls, "call"), first.calls, describe_call(first)),
      .remedy = "commroof run --from and commroof tune --from can still measure these calls.",
      .headline = "Cannot tell what communication costs, because only the sizes of the calls were recorded."};
}

/// Speaks of the transfers that take the most time among those that cannot be judged, if they matter.
std::optional<Finding> unjudged_transfers(const TracedJob& job, const TransferHealths& healths) {
  double unjudged_us = 0;
  double all_us = 0;
  const analysis::MissingFact* doubt = nullptr;
  for (std::size_t index = 0; index < healths.size(); ++index) {
    const double time_us = job.transfers[index].total_us * job.transfers[index].traced_ranks;
    all_us += time_us;
    if (healths[index].state != analysis::TransferHealth::State::unknown) continue;
    unjudged_us += time_us;
    if (doubt == nullptr) doubt = &healths[index].doubt;
  }
  if (doubt == nullptr || unjudged_us < all_us / 10) return std::nullopt;
  return Finding{.id = FindingId::cannot_tell,
                 .message = fmt::format("The speed of {} transfers cannot be judged, because {}.",
                                        unjudged_us < all_us ? "some" : "the", doubt->reason),
                 .remedy = doubt->remedy};
}

}  // namespace

Findings describe_step(const TracedJob& job, const TransferHealths& healths) {
  const std::optional<TimeSplit> split = mean_split(job);
  if (job.profiler == Profiler::recorder && !split) return {describe_recording_without_kernels(job)};
  if (job.profiler != Profiler::inspector && (!split || !(job.step_us > 0))) {
    return {{.id = FindingId::cannot_tell,
             .message = "The traces hold no kernel of a GPU, so they do not show what communication costs.",
             .remedy = "Record with torch.profiler, and have ProfilerActivity.CUDA among its activities.",
             .headline = "Cannot tell, because the traces hold no kernel of a GPU."}};
  }
  Findings findings{split ? Finding{.id = FindingId::step_time,
                                    .message = describe_split(job, *split),
                                    .headline = headline_of_step(job, *split)}
                          : describe_calls_alone(job)};
  const bool transfers_matter =
      !split || split->transfer_us + split->unsplit_us >= kMinorCommunication * job.step_us / 2;
  const bool is_minor = split && split->exposed_us() < kMinorCommunication * job.step_us;
  if (auto unjudged = unjudged_transfers(job, healths); unjudged && transfers_matter && !is_minor)
    findings.push_back(std::move(*unjudged));
  if (auto waits = find_unexplained_waits(job)) findings.push_back(std::move(*waits));
  if (auto stages = find_uneven_stages(job)) findings.push_back(std::move(*stages));
  return findings;
}

}  // namespace commroof::diagnosis
