#include "study/decode_replay.hpp"

#include <algorithm>
#include <bit>

namespace commroof::study {
namespace {

supervisor::BenchRequest replay_request(const ReplayPlan& plan, Medium medium, Launch launch) {
  const bool on_gpus = medium != Medium::host_memory;
  // MPI has no 16-bit datatype.
  supervisor::BenchRequest request{.sizes = {.exact = true, .listed = plan.messages},
                                   .datatype = on_gpus ? Datatype::bfloat16 : Datatype::float32,
                                   .launches = {launch},
                                   .placement = Placement::out_of_place,
                                   .more_flags = {"--chain", fmt::format("{}", plan.chain)}};
  if (on_gpus) request.silence_nccl();
  if (!plan.sweeps) return request;
  // The sweep and the chain share a process, because under graphs one process can be 40% slower than another.
  const Bytes end = std::bit_ceil(std::max(std::ranges::max(plan.messages), 2 * kKiB));
  request.sizes = list_of_sizes({{.min = kKiB, .max = end, .factor = 2}});
  request.more_flags.insert(request.more_flags.end(), {"--chain-sizes", comma_list(plan.messages)});
  return request;
}

}  // namespace

void run_replay(supervisor::JobContext context, const ReplayPlan& plan, Result& result) {
  double jobs = 0;
  for (const supervisor::Layout& layout : plan.layouts) jobs += layout.can_capture_graphs ? 2 : 1;
  double done = 0;
  for (const supervisor::Layout& layout : plan.layouts) {
    context.layout = layout;
    for (const Launch launch : {Launch::eager, Launch::graph}) {
      if (launch == Launch::graph && !layout.can_capture_graphs) continue;
      context.on_progress(
          {fmt::format("replaying TP {}, {}", layout.ranks, name_of(launch)), "", done++ / jobs});
      const supervisor::JobResult job = supervisor::run_bench(
          context, fmt::format("tp{}-{}", layout.ranks, name_of(launch)),
          replay_request(plan, layout.medium, launch),
          [&](const Record& record) { apply_record(record, result); }, &result);
      if (job.failure) add_failure(result, job.failure->failure());
      if (job.is_fatal()) return;
      context.on_checkpoint(result);
    }
  }
}

}  // namespace commroof::study
