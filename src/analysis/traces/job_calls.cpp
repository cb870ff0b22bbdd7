#include "analysis/traces/job_calls.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/link_budget.hpp"
#include "analysis/traces/placement.hpp"
#include "util/rank_list.hpp"

namespace commroof::analysis {
namespace {

constexpr std::size_t kMaxCallsNamed = 4;

std::optional<std::string> why_not_repeatable(const TracedTransfer& transfer) {
  if (!transfer.is_nccl) return fmt::format("those kernels are from {}, not from NCCL", transfer.library);
  if (!transfer.collective || !transfer.bytes) return "the traces do not have their sizes";
  if (!transfer.ranks) return "the size of their group is unknown";
  if (transfer.ranks < 2 || transfer.bytes == 0U) return "they send no data";
  if (transfer.collective == Collective::alltoallv) return "each rank sends a different amount";
  return std::nullopt;
}

JobCall kind_of_call(const TracedTransfer& transfer, const RankPlacement& placement) {
  // The mean of several sizes would be misaligned, which slows NCCL down.
  constexpr Bytes kAlignment = 16;
  const Bytes element =
      transfer.sizes_vary ? kAlignment : size_of(transfer.datatype.value_or(Datatype::uint8));
  const Collective collective = transfer.collective.value();
  const int ranks = transfer.ranks.value();
  const std::vector<int> members = unpack_ranks(transfer.members.value_or(""));
  return {.collective = collective,
          .bytes = in_whole_elements(transfer.bytes.value(), collective, ranks, element),
          .datatype = transfer.datatype,
          .ranks = ranks,
          .nodes = placement.nodes_of(transfer),
          .launch = transfer.launch,
          .is_strided = members.size() > 1 && members[1] != members[0] + 1};
}

auto key_of_call(const JobCall& call) {
  return std::tuple(call.collective, call.bytes, call.datatype, call.ranks, call.nodes, call.launch);
}

bool is_other_gpu(const std::string& one, const std::string& other) {
  const hardware::GpuSpec* const spec = hardware::find_gpu(one);
  return spec != nullptr ? spec != hardware::find_gpu(other) : one != other;
}

}  // namespace

JobCalls calls_of_job(const TracedJob& job) {
  const RankPlacement placement(job);
  const int traced = std::max(static_cast<int>(job.ranks.size()), 1);
  JobCalls all;
  std::map<decltype(key_of_call({})), std::pair<JobCall, std::set<std::string>>> kinds;
  std::map<std::string, Strings> unrepeatable;
  for (const TracedTransfer& transfer : job.transfers) {
    const double share_of_ranks = static_cast<double>(transfer.traced_ranks) / traced;
    const double transfer_us = share_of_ranks * transfer.calls * transfer.judged_us();
    all.transfer_us += transfer_us;
    if (const auto reason = why_not_repeatable(transfer)) {
      add_unique(unrepeatable[*reason], describe_call(transfer));
      continue;
    }
    const JobCall kind = kind_of_call(transfer, placement);
    auto& [call, groups] = kinds.try_emplace(key_of_call(kind), kind, std::set<std::string>{}).first->second;
    groups.insert(transfer.members.value_or(transfer.group.value_or("")));
    call.groups = std::min(static_cast<int>(groups.size()), std::max(traced / call.ranks, 1));
    call.sizes_vary = call.sizes_vary || transfer.sizes_vary;
    call.may_include_wait = call.may_include_wait || transfer.may_include_wait;
    call.calls += share_of_ranks * transfer.calls;
    call.transfer_us += transfer_us;
    if (job.has_times && transfer.exposed_transfer_us)
      call.exposed_us = call.exposed_us.value_or(0) + (share_of_ranks * *transfer.exposed_transfer_us);
  }
  for (const auto& [key, kind] : kinds) {
    if (kind.first.calls > 0) all.calls.push_back(kind.first);
  }
  std::ranges::stable_sort(all.calls, std::greater{}, cost_of);
  for (const auto& [reason, names] : unrepeatable)
    all.left_out.push_back(fmt::format("{}, because {}", name_some(names, kMaxCallsNamed), reason));
  return all;
}

double cost_of(const JobCall& call) {
  // At about a MiB, latency and bandwidth take equally long on most links.
  return call.transfer_us > 0
             ? call.transfer_us
             : call.calls * (1 + (static_cast<double>(call.bytes) / static_cast<double>(kMiB)));
}

Bytes in_whole_elements(Bytes bytes, Collective collective, int ranks, Bytes element_size) {
  const Bytes granule = element_size * (is_shared_out(collective) ? static_cast<Bytes>(ranks) : 1);
  return (bytes + granule - 1) / granule * granule;
}

std::string describe_job_call(const JobCall& call) {
  return fmt::format("{} of {}{} among {} ranks{}", name_of(call.collective), call.sizes_vary ? "about " : "",
                     format_size(call.bytes), call.ranks,
                     call.nodes > 1 ? fmt::format(" on {} hosts", *call.nodes) : "");
}

std::string describe_left_out(const std::vector<JobCall>& calls, std::string_view reason) {
  Strings names;
  for (const JobCall& call : calls) add_unique(names, describe_job_call(call));
  return fmt::format("{}, because {}", name_some(std::move(names), kMaxCallsNamed), reason);
}

std::optional<MissingFact> why_unlike_job(const Result& result, const Run& run, const TracedJob& job,
                                          const JobCall& call) {
  const std::string measure_there = "Measure on the GPUs that ran the job.";
  if (run.medium == Medium::host_memory)
    return MissingFact{"the job ran on GPUs, and this measured MPI in host memory", measure_there};
  if (run.medium == Medium::time_sliced_gpu)
    return MissingFact{"the measured ranks took turns on one GPU, so their times mean nothing",
                       "Use several GPUs, or NCCL 2.30.3 or later."};
  if (const auto gpu = gpu_name(result, run); gpu && job.gpu && is_other_gpu(*gpu, *job.gpu))
    return MissingFact{fmt::format("the job ran on {}, and this machine has {}", *job.gpu, *gpu),
                       measure_there};
  const bool shares_gpu = run.medium == Medium::shared_gpu;
  if (job.shares_gpu.value_or(false)) {
    if (shares_gpu) return std::nullopt;
    return MissingFact{"the job's ranks shared a GPU, and the measured ones did not",
                       "Name one GPU with --devices."};
  }
  if (!shares_gpu) return call.nodes ? std::nullopt : std::optional(RankPlacement(job).what_is_missing());
  if (job.shares_gpu.has_value() || job.visible_gpus > 1 || job.given_nodes || call.nodes > 1)
    return MissingFact{"the job ran over links between GPUs, and the measured ranks shared one GPU",
                       measure_there};
  return MissingFact{"the measured ranks shared one GPU, and the traces do not show whether the job's did",
                     "Record the job with commroof profile."};
}

}  // namespace commroof::analysis
