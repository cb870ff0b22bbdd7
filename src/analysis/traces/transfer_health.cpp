#include "analysis/traces/transfer_health.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/link_budget.hpp"
#include "analysis/summary.hpp"
#include "analysis/traces/placement.hpp"
#include "healthy/cluster.hpp"
#include "stats/quantiles.hpp"

namespace commroof::analysis {
namespace {

using HealthState = TransferHealth::State;

/// Beside compute, a collective shares the SMs and the memory, so it may take longer than in a benchmark.
constexpr double kSlowInAJob = 2;
constexpr double kSpreadOfMeasurements = 1.25;

/// Gives what is missing if the model cannot describe the transfer.
std::optional<MissingFact> apply_model(const TracedJob& job, const TracedTransfer& transfer,
                                       TransferHealth& health) {
  const hardware::GpuSpec* const gpu = hardware::find_gpu(job.gpu.value_or(""));
  if (gpu == nullptr) {
    return MissingFact{
        job.gpu ? fmt::format("commroof does not know the GPU {}", *job.gpu) : "the GPU is unknown",
        "Name it with --gpu, or pass a result of commroof run or nccl-tests beside the traces."};
  }
  if (!healthy::has_model(*transfer.collective))
    return MissingFact{fmt::format("there is no healthy figure for {}", name_of(*transfer.collective))};
  // A kernel's own time has no launch in it, like that of an operation in a graph.
  const healthy::ClusterDescription described{.collective = *transfer.collective,
                                              .gpu = gpu,
                                              .ranks = *transfer.ranks,
                                              .hosts = health.nodes,
                                              .link = hardware::parse_link(job.given_link.value_or("")),
                                              .nics = hardware::parse_nics(job.given_nics.value_or("")),
                                              .launch = Launch::graph};
  if (health.nodes > 1 && !described.nics && !gpu->built_in_nics && gpu->rack_gpus == 0)
    return MissingFact{"they cross the network, and the NICs are unknown",
                       "Give those of one host, as in --nics 8x400."};
  try {
    health.setup = healthy::resolve(described).setup;
  } catch (const InputError& error) {
    return MissingFact{"the model does not fit this group",
                       fmt::format("commroof expect says: {}", error.what())};
  }
  health.expected = healthy_time(*health.setup, *transfer.bytes);
  health.latency_share = healthy_time(*health.setup, 0).time_us / health.expected->time_us;
  return std::nullopt;
}

std::optional<double> time_on_curve(const std::vector<Point>& curve, Bytes bytes) {
  const auto above = std::ranges::lower_bound(curve, bytes, {}, &Point::bytes);
  if (above == curve.end()) return std::nullopt;
  if (above == curve.begin())
    return above->bytes <= std::max(bytes, kDefaultFloorLimit) ? std::optional(above->time_us) : std::nullopt;
  const Point& below = *std::prev(above);
  return std::lerp(
      below.time_us, above->time_us,
      static_cast<double>(bytes - below.bytes) / static_cast<double>(above->bytes - below.bytes));
}

void apply_measurement(const Result& result, const TracedJob& job, const TracedTransfer& transfer,
                       TransferHealth& health) {
  const hardware::GpuSpec* const gpu = hardware::find_gpu(job.gpu.value_or(""));
  for (const Run& run : result.runs) {
    if (run.collective != transfer.collective || run.ranks != transfer.ranks ||
        (health.nodes && run.nodes && run.nodes != health.nodes) || run.medium == Medium::time_sliced_gpu ||
        run.medium == Medium::host_memory || (health.nodes && run.medium == Medium::shared_gpu) ||
        (job.shares_gpu && *job.shares_gpu != (run.medium == Medium::shared_gpu)) ||
        (gpu != nullptr && gpu_name(result, run) && gpu_spec(result, run) != gpu))
      continue;
    const std::vector<Point> curve = curve_of(run);
    const auto time_us = time_on_curve(curve, *transfer.bytes);
    if (!(time_us > 0) || (health.measurement != nullptr && *time_us >= health.expected->time_us)) continue;
    // Being as slow as a faulty machine is not healthy.
    if (health.measurement == nullptr && health.expected &&
        *time_us > health.expected->time_us * health.expected->fault_factor())
      continue;
    health.basis = TransferHealth::Basis::measurement;
    health.measurement = &run;
    health.expected = {*transfer.bytes, *time_us, *time_us / kSpreadOfMeasurements,
                       *time_us * kSpreadOfMeasurements};
    if (curve.front().bytes <= kDefaultFloorLimit)
      health.latency_share = std::min(curve.front().time_us / *time_us, 1.0);
  }
}

void set_state(const TracedTransfer& transfer, TransferHealth& health) {
  const healthy::HealthyTime& expected = health.expected.value();
  health.state = HealthState::unknown;
  const bool is_guess = health.basis == TransferHealth::Basis::model &&
                        band_class_of(health.setup.value()) == healthy::BandClass::pcie;
  if (is_guess && transfer.judged_us() <= expected.high_us &&
      health.limit() == TransferHealth::Limit::bandwidth) {
    health.doubt = {"healthy PCIe machines differ so widely that a fault could hide in their range",
                    "Pass a result of commroof run or nccl-tests from the idle machine beside the traces."};
  } else if (transfer.judged_us() <= expected.high_us) {
    health.state = HealthState::healthy;
  } else if (transfer.may_include_wait) {
    health.doubt = {"their times may include waiting for ranks that are not in the traces",
                    "Pass the traces of all ranks."};
  } else if (!transfer.is_nccl && health.basis != TransferHealth::Basis::other_groups) {
    health.doubt = {
        fmt::format("the healthy figures are for NCCL, and these kernels are from {}", transfer.library)};
  } else if (transfer.sizes_vary && transfer.collective == Collective::alltoall) {
    health.doubt = {"the ranks of an all-to-all send different amounts"};
  } else {
    const bool is_slow =
        transfer.judged_us() > expected.time_us * std::max(kSlowInAJob, expected.fault_factor());
    health.state = is_slow ? HealthState::slow : HealthState::somewhat_slow;
  }
}

TransferHealth judge_alone(const Result& result, const TracedJob& job, const RankPlacement& placement,
                           const TracedTransfer& transfer) {
  TransferHealth health{.nodes = placement.nodes_of(transfer)};
  if (!transfer.collective || !transfer.bytes) {
    health.doubt = {"the traces do not have their sizes"};
    return health;
  }
  if (!job.has_times) {
    health.doubt = {"their times were not recorded"};
    return health;
  }
  if (!(transfer.ranks > 1)) {
    health.doubt = {"the size of their group is unknown", transfer.may_include_wait
                                                              ? std::optional("Pass the traces of all ranks.")
                                                              : std::nullopt};
    return health;
  }
  if (*transfer.bytes > 0)
    health.busbw_gbs = bandwidth_gbs(*transfer.bytes, transfer.transfer_us) *
                       traits(*transfer.collective).bus_factor(*transfer.ranks);
  // On any link, latency is nearly all of the time below the first size, and next to none above the second.
  if (*transfer.bytes <= kDefaultFloorLimit) health.latency_share = 1;
  if (*transfer.bytes >= 4 * kMiB * static_cast<Bytes>(*transfer.ranks)) health.latency_share = 0;
  const auto missing = health.nodes ? apply_model(job, transfer, health) : placement.what_is_missing();
  apply_measurement(result, job, transfer, health);
  if (health.expected) {
    set_state(transfer, health);
  } else {
    health.doubt = missing.value();
  }
  return health;
}

/// Groups that do the same over the same kind of links should take equally long, on any hardware.
void judge_against_other_groups(const TracedJob& job, std::vector<TransferHealth>& healths) {
  constexpr std::size_t kMinGroups = 3;
  const auto kind_of = [&](std::size_t index) {
    const TracedTransfer& transfer = job.transfers[index];
    return std::tuple(transfer.description, transfer.collective, transfer.bytes, transfer.ranks,
                      healths[index].nodes, transfer.launch, transfer.library);
  };
  std::map<decltype(kind_of(0)), std::vector<std::size_t>> alike;
  for (std::size_t index = 0; index < healths.size(); ++index) {
    const TracedTransfer& transfer = job.transfers[index];
    if (healths[index].nodes && transfer.bytes && !transfer.may_include_wait)
      alike[kind_of(index)].push_back(index);
  }
  for (const auto& [kind, indices] : alike) {
    if (indices.size() < kMinGroups) continue;
    std::vector<double> times;
    for (const std::size_t index : indices) times.push_back(job.transfers[index].transfer_us);
    const double usual_us = stats::median(std::move(times));
    for (const std::size_t index : indices) {
      const TracedTransfer& transfer = job.transfers[index];
      if (!(usual_us > 0) || transfer.judged_us() <= kSlowInAJob * usual_us) continue;
      healths[index].basis = TransferHealth::Basis::other_groups;
      healths[index].expected = {*transfer.bytes, usual_us, usual_us / kSpreadOfMeasurements,
                                 usual_us * kSpreadOfMeasurements};
      set_state(transfer, healths[index]);
    }
  }
}

}  // namespace

std::vector<TransferHealth> judge_transfers(const Result& result, const TracedJob& job) {
  const RankPlacement placement(job);
  std::vector<TransferHealth> healths;
  healths.reserve(job.transfers.size());
  for (const TracedTransfer& transfer : job.transfers)
    healths.push_back(judge_alone(result, job, placement, transfer));
  judge_against_other_groups(job, healths);
  return healths;
}

}  // namespace commroof::analysis
