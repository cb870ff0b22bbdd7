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
          fmt::format("NCCL did not load the recorder in {}, so it got no sizes or communicators.", who),
          "It needs NCCL 2.27.5 or later, and no other profiler plugin.");
    case Gap::cut_short:
      return note(
          fmt::format("The recording of {} stops early, because the process was killed or the disk was "
                      "full. What it had written by then is used.",
                      who));
    case Gap::lost_records: break;
  }
  return {.id = FindingId::incomplete_traces,
          .message = fmt::format(
              "The recorder lost events of {}, so counts may be too low and idle times too high.", who),
          .remedy = "Record to a faster disk, or with a lower --max-kernels."};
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
  if (job.pauses > 0) {
    findings.push_back(
        {.id = FindingId::recorder_note,
         .message = fmt::format("The figures leave out {} in which all GPUs stood idle for many "
                                "times a usual step.",
                                counted(job.pauses, "pause"))});
  }
  return findings;
}

}  // namespace commroof::diagnosis
