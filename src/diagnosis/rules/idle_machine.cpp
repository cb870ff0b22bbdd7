// Whether the machine or the job makes a job's transfers slow.

#include <algorithm>
#include <utility>

#include "analysis/traces/idle_comparison.hpp"
#include "diagnosis/rules.hpp"
#include "diagnosis/traces/trace_findings.hpp"

namespace commroof::diagnosis::rules {
namespace {

using analysis::IdleCall;
using analysis::IdleComparison;

Finding machine_slows_calls(const Result& result, const IdleComparison& comparison) {
  constexpr std::size_t kMaxCallsQuoted = 4;
  Finding finding{
      .id = FindingId::slow_machine,
      .level = Level::warning,
      .message = "The job's calls take far longer than on healthy hardware, even with nothing beside them.",
      .remedy = "Look at the other findings, or measure a whole sweep with commroof run to find the cause.",
      .headline = "The machine is slow."};
  for (const IdleCall& idle : comparison.calls) {
    if (!idle.is_slow_when_idle || finding.evidence.size() == kMaxCallsQuoted) continue;
    finding.evidence.push_back(
        {.text = fmt::format("{} takes {} on the idle machine, and about {} on healthy hardware",
                             describe_job_call(idle.call), format_time(idle.idle_us),
                             format_time(idle.healthy.value().time_us))});
    const auto index = static_cast<std::size_t>(idle.run - result.runs.data());
    if (std::ranges::find(finding.runs, index, &AffectedRun::index) == finding.runs.end())
      finding.runs.push_back({index});
  }
  return finding;
}

Finding job_slows_calls(const TracedJob& job, const IdleComparison& comparison) {
  Finding finding{
      .id = FindingId::slower_in_job,
      .message = fmt::format(
          "In {}, the transfers take {} longer than on the idle machine, hidden or not. Waiting for "
          "other ranks is not counted in that.",
          period_of(job), with_share_of_step(comparison.job_excess_us, job)),
      .remedy =
          "Compute beside a collective takes SMs and memory bandwidth from it, which is the price of "
          "overlap. If little compute overlaps, compare the job's NCCL version and settings with this "
          "measurement's.",
      .headline = comparison.machine_is_slow ? "The job makes its transfers slower still."
                                             : "The job makes its transfers slow."};
  if (comparison.job_excess_us < kMinShareOfStep * job.step_us) {
    finding.headline = "The transfers are slower in the job than on the idle machine, but that costs little.";
    finding.remedy.reset();
    return finding;
  }
  if (comparison.unmeasured_hosts.empty()) return finding;
  finding.headline = "The transfers are slower in the job than on this idle machine.";
  finding.message +=
      fmt::format(" The job ran on {}, which this did not measure, so the cause may be there too.",
                  name_some(comparison.unmeasured_hosts, 4));
  return finding;
}

Finding compare_job_with_idle(const TracedJob& job, const IdleComparison& comparison) {
  if (comparison.job_is_slower) return job_slows_calls(job, comparison);
  if (const auto& doubt = comparison.job_doubt) {
    return {.id = FindingId::not_comparable,
            .message =
                fmt::format("The job cannot be compared with this measurement, because {}.", doubt->reason),
            .remedy = doubt->remedy,
            .headline = comparison.machine_is_slow
                            ? "Cannot tell whether the job slows its transfers further."
                            : "Cannot tell whether the machine or the job limits the transfers."};
  }
  const bool is_healthy = !comparison.machine_is_slow && !comparison.machine_doubt;
  return {.id = FindingId::as_fast_as_idle,
          .message = fmt::format("The job does not slow its transfers down{}.",
                                 is_healthy ? ", and the idle machine is as fast as healthy hardware" : ""),
          .headline = "The transfers are as fast as on the idle machine."};
}

/// Other work makes a machine look slow, and a slow job look as fast as the machine.
void discount_busy_machine(IdleComparison& comparison) {
  const analysis::MissingFact busy{"the machine was busy with other work", "Run again when it is idle."};
  if (std::exchange(comparison.machine_is_slow, false)) comparison.machine_doubt = busy;
  const bool was_healthy = !comparison.machine_doubt;
  if (!comparison.job_is_slower && !comparison.job_doubt && !was_healthy) comparison.job_doubt = busy;
}

}  // namespace

Findings slow_machine(Diagnosis& diagnosis) {
  const Result& result = diagnosis.result;
  std::optional<IdleComparison> comparison = analysis::compare_with_idle(result);
  if (!comparison) return {};
  if (!busy_machine(result).empty()) discount_busy_machine(*comparison);
  diagnosis.has_slow_machine = comparison->machine_is_slow;
  Findings findings;
  if (comparison->machine_is_slow) findings.push_back(machine_slows_calls(result, *comparison));
  findings.push_back(compare_job_with_idle(result.jobs.front(), *comparison));
  if (const auto& doubt = comparison->machine_doubt) {
    findings.push_back(
        {.id = FindingId::cannot_tell,
         .message =
             fmt::format("Whether the idle machine is healthy cannot be judged, because {}.", doubt->reason),
         .remedy = doubt->remedy});
  }
  return findings;
}

}  // namespace commroof::diagnosis::rules
