#include "analysis/traces/idle_comparison.hpp"

#include <algorithm>
#include <set>

namespace commroof::analysis {
namespace {

/// A profiler and a benchmark differ by this much without a cause.
constexpr double kSameTimeFactor = 1.25;
constexpr double kSameTimeSlackUs = 2;
/// A smaller share of the time of all transfers does not change the conclusion.
constexpr double kNotableShare = 0.1;

std::optional<IdleCall> find_idle_time(const Result& result, const JobCall& call) {
  std::optional<IdleCall> found;
  for (const Run& run : result.runs) {
    // NCCL counts the hosts of an NVLink domain as one node.
    const int hosts = run.devices.empty() ? run.nodes.value_or(1) : static_cast<int>(hosts_of(run).size());
    if (!has_sizes_of_job(run) || run.collective != call.collective || run.ranks != call.ranks ||
        hosts != call.nodes.value_or(hosts))
      continue;
    const auto point = std::ranges::find(run.points, call.bytes, &Point::bytes);
    if (point == run.points.end() || !(point->time_us > 0) || point->wrong > 0U) continue;
    if (!found || (call.datatype && run.datatype == name_of(*call.datatype)))
      found = IdleCall{.call = call, .run = &run, .idle_us = point->time_us};
  }
  return found;
}

std::optional<MissingFact> why_job_time_misleads(const IdleCall& idle, bool is_slower) {
  const JobCall& call = idle.call;
  if (!idle.job_us)
    return MissingFact{"the job was recorded without times",
                       "Record it again with the times of its kernels."};
  if (!is_slower) {
    if (idle.run->launch == Launch::graph || call.bytes >= 4 * kMiB) return std::nullopt;
    return MissingFact{"without CUDA graphs, the measured times of small messages include their launch"};
  }
  if (call.may_include_wait)
    return MissingFact{"the job's times may include waiting for ranks that are not in the traces",
                       "Pass the traces of all ranks."};
  if (call.sizes_vary && call.collective == Collective::alltoall)
    return MissingFact{"the ranks of the job's all-to-alls send different amounts"};
  return std::nullopt;
}

void judge_job_time(const Result& result, const TracedJob& job, IdleCall& idle) {
  if (job.has_times) idle.job_us = idle.call.transfer_us / idle.call.calls;
  const bool is_slower = idle.job_us > (kSameTimeFactor * idle.idle_us) + kSameTimeSlackUs;
  idle.job_doubt = why_unlike_job(result, *idle.run, job, idle.call);
  if (!idle.job_doubt) idle.job_doubt = why_job_time_misleads(idle, is_slower);
  idle.is_slower_in_job = is_slower && !idle.job_doubt;
}

MissingFact why_no_healthy_time(const Run& run) {
  if (run.medium != Medium::gpus) return {"the data crossed no link between GPUs"};
  return why_no_model(run).value_or(
      MissingFact{"the rate of its links is unknown", "Give it with --link, or across hosts with --nics."});
}

void judge_idle_time(const Result& result, IdleCall& idle) {
  const std::optional<RunModel> model = model_of(result, *idle.run);
  if (!model || !model->knows_rates) {
    idle.machine_doubt = why_no_healthy_time(*idle.run);
    return;
  }
  const healthy::HealthyTime expected = healthy_time(model->setup, idle.call.bytes);
  idle.healthy = expected;
  const bool is_latency_bound = healthy_time(model->setup, 0).time_us > expected.time_us / 2;
  const double fault_factor = std::max(expected.fault_factor(), is_latency_bound ? 2 : kSameTimeFactor);
  if (!idle.job_doubt && idle.job_us <= expected.high_us && idle.idle_us > expected.high_us) {
    idle.machine_doubt = {"the calls reach a healthy speed in the job, but not in this measurement",
                          "Measure on the job's hosts, with its NCCL version and settings."};
    return;
  }
  idle.is_slow_when_idle = idle.idle_us > fault_factor * expected.time_us;
  if (idle.is_slow_when_idle) return;
  const std::string sweep = "Measure a whole sweep with commroof run.";
  if (idle.idle_us > expected.high_us) {
    idle.machine_doubt = {"its times are above the healthy range, but not far enough to show a fault", sweep};
  } else if (!is_latency_bound && band_class_of(model->setup) == healthy::BandClass::pcie) {
    idle.machine_doubt = {"healthy PCIe machines differ so widely that a fault could hide in their range",
                          sweep};
  }
}

void conclude_on_machine(IdleComparison& comparison) {
  double all_us = 0;
  double excess_us = 0;
  double doubted_us = 0;
  for (const IdleCall& idle : comparison.calls) {
    const double time_us = idle.call.calls * idle.idle_us;
    all_us += time_us;
    if (idle.is_slow_when_idle) excess_us += time_us - (idle.call.calls * idle.healthy.value().time_us);
    if (!idle.machine_doubt) continue;
    doubted_us += time_us;
    if (!comparison.machine_doubt) comparison.machine_doubt = idle.machine_doubt;
  }
  comparison.machine_is_slow = excess_us > kNotableShare * all_us;
  if (comparison.machine_is_slow || doubted_us < kNotableShare * all_us) comparison.machine_doubt.reset();
}

void conclude_on_job(IdleComparison& comparison, double all_us) {
  double compared_us = 0;
  for (const IdleCall& idle : comparison.calls) {
    if (idle.is_slower_in_job)
      comparison.job_excess_us += idle.call.transfer_us - (idle.call.calls * idle.idle_us);
    if (!idle.job_doubt) compared_us += idle.call.transfer_us;
    if (!comparison.job_doubt) comparison.job_doubt = idle.job_doubt;
  }
  comparison.job_is_slower = comparison.job_excess_us > kNotableShare * all_us;
  if (comparison.job_is_slower || compared_us > (1 - kNotableShare) * all_us) {
    comparison.job_doubt.reset();
  } else if (!comparison.job_doubt) {
    comparison.job_doubt = {fmt::format("the measured calls take only {} of the job's transfer time",
                                        format_percent(all_us > 0 ? compared_us / all_us : 0))};
  }
}

Strings hosts_not_measured(const TracedJob& job, const IdleComparison& comparison) {
  std::set<std::string> hosts;
  for (const TracedRank& rank : job.ranks) {
    if (rank.host) hosts.insert(*rank.host);
  }
  for (const IdleCall& idle : comparison.calls) {
    for (const Device& device : idle.run->devices) hosts.erase(device.host);
  }
  return {hosts.begin(), hosts.end()};
}

}  // namespace

std::optional<IdleComparison> compare_with_idle(const Result& result) {
  if (result.jobs.size() != 1 || std::ranges::none_of(result.runs, has_sizes_of_job)) return std::nullopt;
  const TracedJob& job = result.jobs.front();
  const JobCalls all = calls_of_job(job);
  IdleComparison comparison;
  for (const JobCall& call : all.calls) {
    std::optional<IdleCall> idle = find_idle_time(result, call);
    if (!idle) continue;
    judge_job_time(result, job, *idle);
    judge_idle_time(result, *idle);
    comparison.calls.push_back(std::move(*idle));
  }
  conclude_on_machine(comparison);
  conclude_on_job(comparison, all.transfer_us);
  comparison.unmeasured_hosts = hosts_not_measured(job, comparison);
  return comparison;
}

}  // namespace commroof::analysis
