#include "study/decode_replay.hpp"

#include <algorithm>
#include <bit>

#include "study/rank_shapes.hpp"

namespace commroof::study {
namespace {

struct ReplayStep {
  const supervisor::Layout* layout;
  std::string name;
  Strings arguments;
};

/// The sweep and the chain share a process: under graphs, processes can differ by 40% for as long as they
/// live.
Strings size_flags(const ReplayPlan& plan) {
  if (!plan.sweeps) return {"--sizes", comma_list(plan.messages), "--exact-sizes"};
  const Bytes end = std::bit_ceil(std::max(std::ranges::max(plan.messages), 2 * kKiB));
  return {"--sizes", fmt::format("1K-{}", end), "--chain-sizes", comma_list(plan.messages)};
}

std::vector<ReplayStep> steps_of_replay(const ReplayPlan& plan) {
  std::vector<ReplayStep> steps;
  for (const supervisor::Layout& layout : plan.layouts) {
    const bool on_gpus = layout.medium != Medium::host_memory;
    for (const Launch launch : {Launch::eager, Launch::graph}) {
      if (launch == Launch::graph && !layout.can_capture_graphs) continue;
      Strings words = size_flags(plan);
      // MPI has no type of 16 bits.
      words.insert(words.begin(), {"all_reduce", "-d", on_gpus ? "bfloat16" : "float", "--chain",
                                   fmt::format("{}", plan.chain), "--placement", "out_of_place", "--launch",
                                   std::string(name_of(launch))});
      if (on_gpus) words.insert(words.end(), {"--env", supervisor::kQuietNccl});
      steps.push_back({&layout, fmt::format("tp{}-{}", layout.ranks, name_of(launch)), words});
    }
  }
  return steps;
}

}  // namespace

supervisor::Layout layout_for_replay(const supervisor::Layout& whole, int ranks) {
  if (whole.medium == Medium::time_sliced_gpu) {
    throw MeasurementError(
        "with this NCCL, ranks take turns on the one GPU, and a replay would time that. They share it from "
        "NCCL 2.30.3 on.");
  }
  const std::vector<supervisor::Layout> parts = layouts_of({RankShape::Kind::count, ranks}, whole);
  if (parts.empty())
    throw InputError(fmt::format("--replay: TP {} does not fit the {} ranks here.", ranks, whole.ranks));
  return parts.front();
}

void run_replay(supervisor::JobContext context, const ReplayPlan& plan, Result& result) {
  const std::vector<ReplayStep> steps = steps_of_replay(plan);
  double done = 0;
  for (const ReplayStep& step : steps) {
    context.layout = *step.layout;
    context.on_progress({.stage = step.name, .fraction_done = done++ / static_cast<double>(steps.size())});
    const supervisor::JobResult job = supervisor::run_bench(
        context, step.name, step.arguments, [&](const Record& record) { apply_record(record, result); },
        &result);
    if (job.failure) add_failure(result, job.failure->failure());
    if (job.is_fatal()) return;
    context.on_checkpoint(result);
  }
}

}  // namespace commroof::study
