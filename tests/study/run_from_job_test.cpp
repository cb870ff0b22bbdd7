// These tests run `run --from` through the real binary, over MPI.

#include <nlohmann/json.hpp>

#include "result/result_json.hpp"
#include "study/run/job_sweep.hpp"
#include "support/process.hpp"
#include "support/traces.hpp"

namespace commroof::test {
namespace {

constexpr const char* kRunFrom = "commroof run --backend mpi --quick --from";

TracedTransfer transfer_among(const std::string& members, int ranks, Bytes bytes) {
  return {.members = members,
          .ranks = ranks,
          .traced_ranks = ranks,
          .collective = Collective::all_reduce,
          .bytes = bytes,
          .datatype = Datatype::float32,
          .calls = 2,
          .transfer_us = static_cast<double>(bytes)};
}

TracedJob job_on_hosts(int ranks, int hosts, std::vector<TracedTransfer> transfers) {
  TracedJob job{.name = "job",
                .world_size = ranks,
                .given_nodes = hosts,
                .step_us = 1e6,
                .transfers = std::move(transfers)};
  for (int rank = 0; rank < ranks; ++rank) job.ranks.push_back({.rank = rank});
  return job;
}

class RunFromJob : public WithMpi {
 protected:
  void write_job(TracedJob job) const {
    write("job.json", result_to_json({.created_by = "commroof", .jobs = {std::move(job)}}));
  }
};

TEST_F(RunFromJob, MeasuresTheJobsOwnCallsAndCheckAndReportAgree) {
  write_traces(path("traces"), {.dp = 2, .bytes = 24 * kKiB});
  const Outcome outcome = shell(fmt::format("{} traces -o out --json", kRunFrom));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Result result = result_in("out");
  ASSERT_EQ(result.jobs.size(), 1U);
  expect_verified(result, 1);
  EXPECT_EQ(result.runs.at(0).ranks, 2);
  ASSERT_EQ(result.runs[0].points.size(), 1U);
  EXPECT_EQ(result.runs[0].points[0].bytes, result.jobs[0].transfers.at(0).bytes);

  const auto json = nlohmann::json::parse(outcome.out);
  EXPECT_NE(json["verdict"], "normal");
  EXPECT_THAT(json["verdict_text"].get<std::string>(),
              ::testing::StartsWith("Cannot tell whether the machine or the job"));
  for (const char* command : {"check", "report"}) {
    EXPECT_EQ(
        nlohmann::json::parse(shell(fmt::format("commroof {} out --json", command)).out)["verdict_text"],
        json["verdict_text"]);
    EXPECT_THAT(shell(fmt::format("commroof {} out", command)).out,
                AllOf(HasSubstr("in job"), HasSubstr("[not-comparable]")));
  }
}

TEST_F(RunFromJob, NamesWhatItCannotMeasure) {
  TracedJob job = job_on_hosts(
      16, 1,
      {transfer_among("0-1", 2, 1000), transfer_among("0-15", 16, 2048), transfer_among("0-1", 2, 4096),
       transfer_among("0-1", 2, 0), transfer_among("0-1", 2, kMiB)});
  job.transfers[2].is_nccl = false;
  job.transfers[2].library = "vLLM";
  job.transfers[3].bytes.reset();
  write_job(job);
  const Outcome outcome = shell(fmt::format("{} job.json --max-bytes 64K -o out", kRunFrom));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_EQ(result_in("out").runs.at(0).points.at(0).bytes, 1000U);
  EXPECT_THAT(unwrapped(outcome.out), AllOf(HasSubstr("among 16 ranks"), HasSubstr("from vLLM"),
                                            HasSubstr("unknown size"), HasSubstr("--max-bytes")));
}

TEST_F(RunFromJob, RefusesInputsThatItCannotUseAndLeavesThemAlone) {
  write_traces(path("a"), {.dp = 2});
  write_traces(path("b"), {.dp = 2, .seed = 2});
  write_traces(path("graphs"), {.dp = 2, .style = SimulatedTraces::Style::graphs});
  write_job(job_on_hosts(16, 2, {transfer_among("0-15", 16, 2048)}));
  const std::string before = shell("find . | sort").out;
  for (const auto& [arguments, message] : {std::pair{"a --from b", "hold 2"},
                                           {"graphs", "do not have their sizes"},
                                           {"job.json", "on 2 hosts"},
                                           {"a -o a/ --overwrite", "change the input"},
                                           {"a -o a/../a/idle", "change the input"},
                                           {"job.json -o . --overwrite", "change the input"},
                                           {"a --pairs", "--pairs"}}) {
    const Outcome outcome = shell(fmt::format("{} {}", kRunFrom, arguments));
    EXPECT_EQ(outcome.code, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_EQ(shell("find . | sort").out, before);
}

using RunFromJobOnHosts = WithHosts;

TEST_F(RunFromJobOnHosts, AJobsGroupsWithinAndAcrossHostsRunSideBySideAsInTheJob) {
  write("job.json", result_to_json({.created_by = "commroof",
                                    .jobs = {job_on_hosts(
                                        4, 2,
                                        {transfer_among("0,2", 2, 4096), transfer_among("1,3", 2, 4096),
                                         transfer_among("0-1", 2, 1024), transfer_among("2-3", 2, 1024)})}}));
  const Outcome outcome = on_hosts(2, fmt::format("{} job.json --hosts n1,n2 --per-node 2 -o out", kRunFrom));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Result result = result_in("out");
  expect_verified(result, 2);
  EXPECT_EQ(result.runs.at(0).nodes, 2);
  EXPECT_EQ(result.runs[0].ranks, 2);
  EXPECT_EQ(result.runs[0].devices.size(), 4U);
  EXPECT_EQ(result.runs.at(1).nodes, 1);
  EXPECT_EQ(result.runs[1].points.at(0).bytes, 1024U);
}

TEST(JobSweepPlan, OfTooManyKindsOfCallThoseThatTakeTheMostTimeAreKept) {
  std::vector<TracedTransfer> transfers;
  for (Bytes size = 1; size <= 40; ++size) transfers.push_back(transfer_among("0-3", 4, size * kKiB));
  const study::JobSweepPlan plan =
      study::plan_job_sweep(analysis::calls_of_job(job_on_hosts(4, 1, transfers)),
                            {.medium = Medium::shared_gpu, .ranks = 4}, false, std::nullopt);
  ASSERT_EQ(plan.parts.size(), 1U);
  EXPECT_EQ(plan.parts[0].calls.size(), 32U);
  EXPECT_EQ(plan.parts[0].calls.back().bytes, 9 * kKiB);
  EXPECT_THAT(plan.notes.at(0).text, HasSubstr("all_reduce of 8 KiB"));
}

}  // namespace
}  // namespace commroof::test
