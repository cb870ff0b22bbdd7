// These tests hold a made-up job to made-up measurements of its calls.

#include "analysis/traces/idle_comparison.hpp"
#include "diagnosis/verdict.hpp"
#include "support/answers.hpp"
#include "support/traces.hpp"

namespace commroof::test {
namespace {

using VerdictKind = diagnosis::Verdict::Kind;

/// Both times are multiples of the healthy one.
Result job_and_idle_machine(double in_job, double when_idle) {
  constexpr Bytes kSize = 256 * kMiB;
  commroof::Run run{.collective = Collective::all_reduce,
                    .ranks = 8,
                    .nodes = 1,
                    .launch = Launch::graph,
                    .medium = Medium::gpus,
                    .library = {"NCCL", "2.30.7"},
                    .complete = true,
                    .labels = {{std::string(kSizesLabel), std::string(kSizesOfJob)}},
                    .given_gpu = kH100};
  const double healthy_us = healthy_time(analysis::model_of({}, run).value().setup, kSize).time_us;
  Result result =
      read_traces(SimulatedTraces{.dp = 8, .bytes = kSize, .transfer_us = in_job * healthy_us}.traces());
  derive_bandwidths(run.points.emplace_back(Point{.bytes = kSize, .time_us = when_idle * healthy_us}),
                    Collective::all_reduce, 8);
  result.runs = {run};
  return result;
}

std::string conclusion_on(const Result& result) {
  Strings ids;
  for (const diagnosis::Finding& finding : diagnosis::diagnose(result)) {
    if (has_flag(finding.id, diagnosis::kLeadsTheVerdict)) ids.emplace_back(id_of(finding));
  }
  return join(ids, " ");
}

VerdictKind verdict_kind_of(const Result& result) { return verdict_of(diagnosis::diagnose(result)).kind; }

TEST(IdleMachine, TheMachineAndTheJobAreJudgedApart) {
  EXPECT_EQ(conclusion_on(job_and_idle_machine(1, 1)), "as-fast-as-idle");
  EXPECT_EQ(conclusion_on(job_and_idle_machine(1.6, 1)), "slower-in-job");
  EXPECT_EQ(conclusion_on(job_and_idle_machine(3, 3)), "slow-machine as-fast-as-idle");
  EXPECT_EQ(conclusion_on(job_and_idle_machine(9, 3)), "slow-machine slower-in-job");
  EXPECT_EQ(verdict_kind_of(job_and_idle_machine(1, 1)), VerdictKind::normal);
  EXPECT_EQ(verdict_kind_of(job_and_idle_machine(1.6, 1)), VerdictKind::unknown);
  EXPECT_EQ(verdict_kind_of(job_and_idle_machine(3, 3)), VerdictKind::problem);
}

TEST(IdleMachine, AFewSizesRaiseNoFindingThatIsMeantForASweep) {
  EXPECT_EQ(answer_to(job_and_idle_machine(3, 3)), "slow-machine");
  EXPECT_EQ(answer_to(job_and_idle_machine(1, 1)), "info: as-fast-as-idle step-time");
}

TEST(IdleMachine, ASharedGpuIsComparedOnlyWithAJobThatSharedOneAndIsNeverNormal) {
  Result result = job_and_idle_machine(1, 1);
  result.runs[0].medium = Medium::shared_gpu;
  EXPECT_EQ(conclusion_on(result), "not-comparable");
  result.jobs[0].shares_gpu = true;
  EXPECT_EQ(conclusion_on(result), "as-fast-as-idle");
  EXPECT_EQ(verdict_kind_of(result), VerdictKind::unknown);
}

TEST(IdleMachine, TheJobIsNotJudgedWhereTheDataDoNotSupportIt) {
  const auto changed = [](double in_job, const auto& change) {
    Result result = job_and_idle_machine(in_job, 1);
    change(result.jobs[0]);
    return conclusion_on(result);
  };
  EXPECT_EQ(changed(3, [](TracedJob& job) { job.gpu = "NVIDIA A100-SXM4-80GB"; }), "not-comparable");
  EXPECT_EQ(changed(3, [](TracedJob& job) { job.transfers[0].may_include_wait = true; }), "not-comparable");
  EXPECT_EQ(changed(1, [](TracedJob& job) { job.has_times = false; }), "not-comparable");
  EXPECT_EQ(changed(1,
                    [](TracedJob& job) {
                      job.transfers.push_back(job.transfers[0]);
                      job.transfers.back().bytes.reset();
                    }),
            "not-comparable");
}

TEST(IdleMachine, AMachineOnWhichTheJobIsHealthyIsNotCalledSlow) {
  EXPECT_EQ(conclusion_on(job_and_idle_machine(1, 3)), "as-fast-as-idle");
  EXPECT_EQ(verdict_kind_of(job_and_idle_machine(1, 3)), VerdictKind::unknown);
}

TEST(IdleMachine, ABusyMachineIsNotCalledSlow) {
  Result result = job_and_idle_machine(3, 3);
  result.hosts.emplace_back().before.cpu_busy_percent = 90;
  EXPECT_EQ(conclusion_on(result), "not-comparable");
}

}  // namespace
}  // namespace commroof::test
