// What commroof's own recorder could not see, and why.

#include <algorithm>

#include "diagnosis/traces/trace_findings.hpp"

namespace commroof::diagnosis {
namespace {

using recorder::Gap;

Finding finding_for_gap(Gap gap, const TracedJob& job, const std::string& who) {
  const auto note = [](std::string message, std::optional<std::string> remedy = {}) {
    return Finding{
        .id = FindingId::recorder_note, .message = std::move(message), .remedy = std::move(remedy)};
  };
  switch (gap) {
    case Gap::no_cupti:
      return note(fmt::format("The recorder could not use CUPTI in {}, so it saw no kernels there.", who),
                  "Name the libcupti.so of the job's CUDA with --cupti. It needs CUDA 11.8 to 13.");
    case Gap::other_profiler:
      return note(fmt::format("Another profiler started in {}, so the recorder left CUPTI to it{}.", who,
                              job.has_times ? " from then on" : ""),
                  job.has_times ? std::nullopt : std::optional("Run the job once without that profiler."));
    case Gap::other_plugin:
      return note(
          fmt::format("NCCL has another profiler plugin in {}, and loads only one. So the recorder got "
                      "no sizes or communicators.",
                      who),
          "Run the job once without NCCL_PROFILER_PLUGIN.");
    case Gap::no_plugin:
      return note(
          fmt::format("The recorder got no sizes or communicators from {}, because NCCL did not load it.",
                      who),
          "It needs NCCL 2.27.5 or later, and no other profiler plugin.");
    case Gap::cut_short:
      return {.id = FindingId::incomplete_traces,
              .message = fmt::format("The recording of {} stops early, because the process was killed or the "
                                     "disk was full. What it had written by then is used.",
                                     who)};
    case Gap::lost_records: break;
  }
  return {.id = FindingId::incomplete_traces,
          .message = fmt::format(
              "The recorder lost events of {}, so counts may be too low and idle times too high.", who),
          .remedy = "Record to a faster disk, or with a lower --max-kernels."};
}

void add_what_is_left_out(const TracedJob& job, Findings& findings) {
  constexpr double kManyCalls = 0.2;
  constexpr double kLongSilenceUs = 10e6;
  if (job.left_out_share > 0.01) {
    findings.push_back(
        {.id = job.left_out_share > kManyCalls ? FindingId::incomplete_traces : FindingId::recorder_note,
         .message = fmt::format("The figures leave out up to {} of a rank's recorded calls. Those are from "
                                "another phase of the job, or from a time when not all ranks recorded.",
                                format_percent(job.left_out_share)),
         .remedy = "To look at another phase, choose its time with --delay, --window and --every."});
  }
  if (const double share = share_of_pauses(job); share > 0) {
    findings.push_back({.id = share > kLongPauses ? FindingId::incomplete_traces : FindingId::recorder_note,
                        .message = fmt::format("For {} of the time, all GPUs stand idle in pauses that last "
                                               "many steps. The figures leave those out.",
                                               format_percent(share)),
                        .remedy = "That is usual for a server without requests. In training, look at the "
                                  "loading of data and at checkpoints."});
  }
  if (job.silence_us > std::max(kLongSilenceUs, job.steps_us.empty() ? 0 : 3 * job.step_us)) {
    findings.push_back({
        .id = FindingId::incomplete_traces,
        .message = fmt::format(
            "No kernel has ended in the last {} of the recording. The job may hang, or have nothing to do.",
            format_time(job.silence_us)),
        .remedy = "If it hangs, give its log and its flight recorder dumps to commroof check.",
    });
  }
}

}  // namespace

Findings find_gaps_of_recorder(const TracedJob& job) {
  std::map<Gap, std::vector<std::size_t>> ranks_by_gap;
  for (std::size_t index = 0; index < job.ranks.size(); ++index) {
    for (const Gap gap : job.ranks[index].gaps) ranks_by_gap[gap].push_back(index);
  }
  Findings findings;
  for (const auto& [gap, ranks] : ranks_by_gap) {
    const bool are_all = ranks.size() == job.ranks.size() && ranks.size() > 1;
    findings.push_back(finding_for_gap(gap, job, are_all ? "all ranks" : describe_traced_ranks(job, ranks)));
  }
  if (job.missed_groups > 0) {
    findings.push_back({.id = FindingId::incomplete_traces,
                        .message = fmt::format(
                            "The job also uses {} with no call in these steps. Its real step may be longer "
                            "than a window, as with gradient accumulation, and then cost more communication.",
                            counted(job.missed_groups, "communicator")),
                        .remedy = "Give commroof profile a --window of four whole steps or more."});
  }
  add_what_is_left_out(job, findings);
  return findings;
}

}  // namespace commroof::diagnosis
