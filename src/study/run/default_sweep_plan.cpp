#include "study/run/default_sweep_plan.hpp"

#include <bit>

#include "util/error.hpp"

namespace commroof::study {
namespace {

constexpr Bytes kFullSweepEnd = 8 * kGiB;

void end_at(DefaultSweepPlan& plan, Bytes end, std::string_view reason) {
  plan.sizes.max = end;
  plan.notes = {{NoteId::sweep_limited, fmt::format("The sweep ends at {}, not {}: {}.", format_size(end),
                                                    format_size(kFullSweepEnd), reason)}};
}

void fit_host_memory(DefaultSweepPlan& plan, const Host& host, int ranks) {
  if (!host.before.memory_available_bytes) return;
  const Bytes available = *host.before.memory_available_bytes;
  constexpr Bytes kPerProcess = 32 * kMiB;
  const Bytes per_rank = available / static_cast<Bytes>(ranks);
  const Bytes room = per_rank > kPerProcess ? (per_rank - kPerProcess) / kHostBuffersPerRank : 0;
  if (room < kMiB) {
    throw MeasurementError(
        fmt::format("{} of available memory is too little for {} ranks. Free some, or lower --ranks.",
                    format_size(available), ranks));
  }
  if (room < plan.sizes.max) end_at(plan, std::bit_floor(room), "that is what fits in the available memory");
}

}  // namespace

DefaultSweepPlan plan_default_sweep(const supervisor::Layout& layout, const Host& host, bool quick,
                       std::optional<Bytes> max_bytes) {
  DefaultSweepPlan plan{.sizes = {.min = 8, .max = kFullSweepEnd, .factor = 2},
                  .launches = {Launch::eager},
                  .sampling_flags = {"--tails", "--tail-samples", "400", "--tail-max-bytes", "1M"}};
  if (family_of(layout.library) == LibraryFamily::own_kernel) plan.collectives = {Collective::all_reduce};
  const bool on_cpus = layout.medium == Medium::host_memory;
  const bool time_sliced = layout.medium == Medium::time_sliced_gpu;
  if (on_cpus) end_at(plan, 128 * kMiB, "host memory is slow, and this is past its caches");
  if (quick) {
    plan.sizes.factor = 4;
    plan.sizes.max = on_cpus ? 8 * kMiB : 512 * kMiB;
    plan.sampling_flags = {"--interval",     "5",   "--point-time",     "0.01", "--tails",
                           "--tail-samples", "200", "--tail-max-bytes", "64K"};
    plan.notes.clear();
  }
  if (time_sliced) {
    plan.sizes.factor = 8;
    plan.sampling_flags = {"--interval", "100", "--point-time", "0"};
    end_at(plan, 16 * kMiB, "ranks that take turns on a GPU are slow");
  }
  if (max_bytes) end_at(plan, *max_bytes, "--max-bytes says so");
  if (max_bytes >= kFullSweepEnd) plan.notes.clear();
  if (on_cpus) fit_host_memory(plan, host, layout.ranks / layout.nodes);
  if (quick) {
    plan.notes = {
        {NoteId::quick_sweep,
         fmt::format(
             "A quick sweep: fewer sizes, up to {}, and wider intervals. The true peak may be higher.",
             format_size(requested_sizes(plan.sizes).back()))}};
  }
  if (layout.can_capture_graphs) {
    plan.launches.push_back(Launch::graph);
  } else if (!on_cpus) {
    plan.notes.push_back(
        {NoteId::no_graphs, "Nothing was measured under CUDA graphs: they need NCCL 2.9 or later."});
  }
  return plan;
}

}  // namespace commroof::study
