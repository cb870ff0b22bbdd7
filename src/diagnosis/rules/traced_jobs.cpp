#include "diagnosis/rules.hpp"
#include "diagnosis/traces/trace_findings.hpp"

namespace commroof::diagnosis::rules {
namespace {

Findings apply_to_jobs(const Diagnosis& diagnosis,
                       Findings (*find)(const TracedJob&, const TransferHealths&)) {
  const std::vector<TracedJob>& jobs = diagnosis.result.jobs;
  Findings all;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    for (Finding& finding : find(jobs[index], diagnosis.transfers[index])) {
      if (jobs.size() > 1) finding.message = fmt::format("{}: {}", jobs[index].name, finding.message);
      all.push_back(std::move(finding));
    }
  }
  return all;
}

}  // namespace

Findings straggler(Diagnosis& diagnosis) {
  Findings findings = apply_to_jobs(
      diagnosis, [](const TracedJob& job, const TransferHealths&) { return find_late_ranks(job); });
  std::ranges::move(apply_to_runs(straggler_in_run, diagnosis), std::back_inserter(findings));
  return findings;
}

Findings slow_transfer(Diagnosis& diagnosis) {
  // slow-machine says the same, with the cause.
  return diagnosis.has_slow_machine ? Findings{} : apply_to_jobs(diagnosis, find_slow_transfers);
}

Findings step_time(Diagnosis& diagnosis) { return apply_to_jobs(diagnosis, describe_step); }

Findings incomplete_traces(Diagnosis& diagnosis) {
  return apply_to_jobs(diagnosis,
                       [](const TracedJob& job, const TransferHealths&) { return find_gaps_in_traces(job); });
}

}  // namespace commroof::diagnosis::rules
