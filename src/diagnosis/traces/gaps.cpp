#include <algorithm>

#include "diagnosis/traces/trace_findings.hpp"

namespace commroof::diagnosis {
namespace {

std::string share_of_calls(std::uint64_t count, const TracedJob& job) {
  return count == job.calls
             ? "any call"
             : format_percent(static_cast<double>(count) / static_cast<double>(job.calls)) + " of the calls";
}

Finding gap_in_traces(std::string message, std::string remedy) {
  return {.id = FindingId::incomplete_traces, .message = std::move(message), .remedy = std::move(remedy)};
}

std::optional<Finding> lacks_ranks(const TracedJob& job) {
  const std::vector<int> missing = missing_ranks(job);
  const char* const remedy = job.profiler == Profiler::recorder
                                 ? "Gather the files of all hosts in one folder. Every process needs the "
                                   "recorder's variables, and the clocks of the hosts must agree."
                                 : "Record every rank, and pass the folder of their traces.";
  if (job.calls == 0 && job.world_size > 1 && mean_split(job) && job.profiler == Profiler::recorder) {
    return gap_in_traces(fmt::format("The job has {} ranks, but the windows hold no communication. They may "
                                     "have seen only its start-up.",
                                     *job.world_size),
                         "Let the job run for longer, or give commroof profile a longer --window.");
  }
  if (job.calls == 0 && job.world_size > 1 && mean_split(job)) {
    return gap_in_traces(
        fmt::format("The job has {} ranks, but none of these kernels is known as communication.",
                    *job.world_size),
        "If the ranks do communicate in these steps, they use copies, the CPU, or kernels that commroof "
        "counts as compute.");
  }
  if (job.calls == 0) return std::nullopt;
  if (job.ranks.size() == 1) {
    return gap_in_traces(fmt::format("This is one rank{} alone. Its collectives include the wait for the "
                                     "others, and it may be the straggler itself.",
                                     job.world_size > 1 ? fmt::format(" of {}", *job.world_size) : ""),
                         remedy);
  }
  if (may_lack_ranks(job)) {
    return gap_in_traces(fmt::format("The traces do not show that these {} are the whole job. If it has "
                                     "more, these may be the ones that the others wait for.",
                                     counted(job.ranks.size(), "rank")),
                         remedy);
  }
  if (missing.empty()) return std::nullopt;
  return gap_in_traces(fmt::format("There is no usable trace of {}. A straggler among the missing ranks "
                                   "cannot be named, and waiting for them cannot be told from a transfer.",
                                   describe_numbers("rank", missing)),
                       remedy);
}

std::optional<Finding> lacks_kernels_of_communication(const TracedJob& job) {
  std::vector<std::size_t> silent;
  for (std::size_t index = 0; index < job.ranks.size(); ++index) {
    if (job.ranks[index].step && job.ranks[index].comm_kernels == 0) silent.push_back(index);
  }
  if (silent.empty() || silent.size() == job.ranks.size()) return std::nullopt;
  return gap_in_traces(
      fmt::format("Unlike the others, {} ran no communication kernel while the profiler recorded.",
                  describe_traced_ranks(job, silent)),
      "Check that all ranks recorded the same steps of the same run.");
}

std::optional<Finding> ends_early(const TracedJob& job) {
  std::vector<std::size_t> cut;
  for (std::size_t index = 0; index < job.ranks.size(); ++index) {
    if (job.ranks[index].is_cut) cut.push_back(index);
  }
  if (cut.empty()) return std::nullopt;
  return gap_in_traces(
      fmt::format("The recording of {} ends early.{}", describe_traced_ranks(job, cut),
                  job.steps_us.empty()
                      ? ""
                      : fmt::format(" The figures are from the {} that all ranks have whole.",
                                    counted(job.steps_us.size(), "step"))),
      "Record fewer steps: torch.profiler stops recording a GPU when its buffers are full. Let the job write "
      "its traces before it ends.");
}

std::optional<Finding> lacks_records(const TracedJob& job) {
  if (job.profiler != Profiler::inspector) return std::nullopt;
  std::string message =
      "NCCL Inspector sees no compute, so it cannot show how much communication is hidden, or why a rank is "
      "late.";
  if (job.lost_records > 0) {
    message += fmt::format(
        " The sequence numbers of all ranks skip {}, which it lost or left out as too small, so the totals "
        "are too low.",
        counted(job.lost_records, "operation"));
  }
  return gap_in_traces(message, "Record a few steps of every rank with torch.profiler.");
}

std::optional<Finding> lacks_matches(const TracedJob& job) {
  if (job.ranks.size() < 2 || job.unmatched_calls * 10 <= job.calls) return std::nullopt;
  const char* remedy =
      "Check that the traces are from one run, and that all ranks recorded the same steps. Sends and "
      "receives are matched only if PyTorch recorded their peers.";
  if (job.profiler == Profiler::inspector)
    remedy = "Inspector loses fewer records with a shorter NCCL_INSPECTOR_DUMP_THREAD_INTERVAL_MICROSECONDS.";
  if (job.profiler == Profiler::recorder)
    remedy = "Check that the files of all ranks are there, and that the clocks of the hosts agree.";
  return gap_in_traces(
      fmt::format("commroof could not find {} on the other ranks of their groups, so their time is not split "
                  "into transfer and waiting.",
                  share_of_calls(job.unmatched_calls, job)),
      remedy);
}

std::optional<Finding> lacks_sizes(const TracedJob& job) {
  if (job.calls_without_size * 10 <= job.calls) return std::nullopt;
  const auto unsized =
      std::ranges::find_if(job.transfers, [](const TracedTransfer& transfer) { return !transfer.bytes; });
  const char* remedy = "Record with record_shapes=True.";
  if (job.profiler == Profiler::nsight)
    remedy = "Record with NVTX, and export with nsys export --type sqlite --include-blobs true.";
  if (unsized != job.transfers.end() && unsized->launch == Launch::graph)
    remedy = "Kernels in CUDA graphs carry no sizes. To see those, record the job with commroof profile.";
  if (job.profiler == Profiler::recorder)
    remedy =
        "Only NCCL tells the recorder its sizes: from 2.27.5 on, and in CUDA graphs from 2.28 on. An "
        "engine's own all-reduce does not.";
  return Finding{
      .id = FindingId::unknown_sizes,
      .message = fmt::format("The traces do not have the size of {}, so there is no busbw for those.",
                             share_of_calls(job.calls_without_size, job)),
      .remedy = remedy};
}

std::optional<Finding> lacks_steps(const TracedJob& job) {
  if (!job.steps_us.empty() || !mean_split(job)) return std::nullopt;
  if (job.profiler == Profiler::recorder) {
    if (job.calls == 0) return std::nullopt;
    return Finding{.id = FindingId::incomplete_traces,
                   .message =
                       "No step repeats within a window, so the figures cover whole windows, and may "
                       "include the job's start-up.",
                   .remedy =
                       "Give commroof profile a --window of four steps or more, and a --delay that skips "
                       "the start-up."};
  }
  return Finding{
      .id = FindingId::no_steps,
      .message = "The traces have no whole step in common, so the figures cover all that they recorded.",
      .remedy = job.profiler == Profiler::nsight
                    ? "Put an NVTX range named ProfilerStep#N around each step, with N counting up."
                    : "Give torch.profiler a schedule, and call its step() after each step."};
}

}  // namespace

bool may_lack_ranks(const TracedJob& job) {
  return !job.world_size && std::ranges::any_of(job.transfers, [](const TracedTransfer& transfer) {
    return transfer.ranks != transfer.traced_ranks;
  });
}

Findings find_gaps_in_traces(const TracedJob& job) {
  Findings findings = find_gaps_of_recorder(job);
  if (!job.has_times) return findings;
  for (const auto find : {lacks_ranks, lacks_kernels_of_communication, ends_early, lacks_records,
                          lacks_matches, lacks_sizes, lacks_steps}) {
    if (std::optional<Finding> finding = find(job)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace commroof::diagnosis
