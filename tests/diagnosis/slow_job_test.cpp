#include <nlohmann/json.hpp>

#include "analysis/traces/transfer_health.hpp"
#include "support/curve_log.hpp"
#include "support/process.hpp"
#include "support/snapshot.hpp"
#include "support/traces.hpp"

namespace commroof::test {
namespace {

class SlowJob : public InFolder {
 protected:
  void record(const std::string& folder, const SimulatedTraces& job) const {
    write_traces(path(folder), job);
  }

  [[nodiscard]] nlohmann::json json_of(const std::string& arguments) const {
    return nlohmann::json::parse(shell("commroof " + arguments + " --json").out);
  }

  /// The verdict and the ids, as in "unknown: step-time cannot-tell".
  [[nodiscard]] std::string answer(const std::string& arguments) const {
    const nlohmann::json json = json_of("check " + arguments);
    std::string text = json.at("verdict").get<std::string>() + ":";
    for (const nlohmann::json& finding : json.at("findings"))
      text += " " + finding.at("id").get<std::string>();
    return text;
  }

  [[nodiscard]] std::string largest_gain(const std::string& arguments) const {
    return json_of("report " + arguments).at("jobs").at(0).at("gains").at(0).at("change");
  }
};

TEST_F(SlowJob, SaysWhenCommunicationIsNotTheProblem) {
  record("t", {});
  const Outcome outcome = shell("commroof check --strict t");
  EXPECT_EQ(outcome.code, 0);
  EXPECT_THAT(outcome.out, testing::StartsWith("Verdict: Communication is not the problem"));
  EXPECT_EQ(answer("t/rank0.json"), "unknown: step-time incomplete-traces");
}

TEST_F(SlowJob, NamesTheStragglerWithItsCauseInGzippedTraces) {
  record("t", {.tp = 2, .dp = 2, .pp = 2, .jitter = 0, .host_delay_us = late_in_every_step(1, 9000)});
  const Outcome outcome = shell("gzip t/* && commroof report t");
  expect_snapshot("straggler-report.txt", outcome.out);
  EXPECT_EQ(shell("commroof check t").code, 1);
  const nlohmann::json finding = json_of("check t").at("findings").at(0);
  EXPECT_EQ(finding.at("ranks"), nlohmann::json({1}));
  EXPECT_EQ(finding.at("cause"), "host");
}

TEST_F(SlowJob, HoldsTransfersToTheHealthyCurve) {
  record("healthy", {.tp = 8, .dp = 1, .kernel_us = 200, .transfer_us = 120});
  EXPECT_EQ(answer("healthy"), "normal: step-time");
  EXPECT_EQ(largest_gain("healthy"), "overlap");
  record("slow", {.tp = 8, .dp = 1, .kernel_us = 200, .transfer_us = 900});
  EXPECT_EQ(answer("slow"), "problem: slow-transfer step-time");
  EXPECT_EQ(largest_gain("slow"), "reach-healthy-speed");
  EXPECT_EQ(answer("slow/rank[0-6].json"), "unknown: step-time cannot-tell incomplete-traces");
}

TEST_F(SlowJob, IsNotNormalIfItsTransfersAreSomewhatSlowAndThatMatters) {
  record("t", {.tp = 8, .dp = 1, .kernel_us = 200, .transfer_us = 200});
  EXPECT_EQ(answer("t"), "unknown: cannot-tell step-time");
  EXPECT_THAT(unwrapped(shell("commroof report t").out), HasSubstr("longer than in a healthy benchmark"));
}

TEST_F(SlowJob, IsNotNormalIfAWholeStageHoldsUpThePipeline) {
  record("even", {.dp = 1, .pp = 4, .transfer_us = 70});
  EXPECT_EQ(answer("even"), "normal: step-time");
  record("slow", {.dp = 1, .pp = 4, .transfer_us = 70, .kernel_factor = {{2, 1.5}}});
  EXPECT_EQ(answer("slow"), "unknown: step-time cannot-tell");
  EXPECT_THAT(unwrapped(shell("commroof check slow").out), HasSubstr("stage is that of rank 2"));
}

TEST_F(SlowJob, IsNotNormalIfTheTracesDoNotShowThatTheyAreOfAllRanks) {
  record("t", {.style = SimulatedTraces::Style::shapes_only});
  EXPECT_EQ(answer("t"), "normal: step-time");
  ASSERT_EQ(shell("sed -i /distributedInfo/d t/*").code, 0);
  EXPECT_EQ(answer("t"), "unknown: step-time incomplete-traces");
}

TEST(SlowJobAnalysis, TakesNoMeasurementOnASharedGpuOrASlowMachineForThatOfAHealthyLink) {
  Result result = read_traces(SimulatedTraces{.tp = 8, .dp = 1, .transfer_us = 900}.traces());
  const auto health = [&] { return analysis::judge_transfers(result, result.jobs.at(0)).at(0); };
  result.runs = read_text(CurveLog{}.text()).runs;
  EXPECT_NE(health().measurement, nullptr);
  result.runs.at(0).medium = Medium::shared_gpu;
  EXPECT_EQ(health().measurement, nullptr);
  result.runs = read_text(CurveLog{.busbw_gbs = 30}.text()).runs;
  EXPECT_EQ(health().state, analysis::TransferHealth::State::slow);
}

TEST_F(SlowJob, FindsALinkThatIsSlowOnlyAtTimes) {
  record("t", {.tp = 8, .dp = 1, .steps = 6, .transfer_factor_in_step = [](int step) {
                 return step % 3 == 1 ? 30.0 : 1.0;
               }});
  EXPECT_EQ(answer("t"), "problem: slow-transfer step-time");
  EXPECT_THAT(unwrapped(shell("commroof check t").out), HasSubstr("although most calls take"));
}

TEST_F(SlowJob, NamesARankThatRecordedNoCommunicationAndAFolderOfEmptyFiles) {
  record("t", {});
  write("t/rank2.json",
        replaced(replaced(read("t/rank2.json"), "nccl", "other"), "Collective name", "other"));
  EXPECT_THAT(unwrapped(shell("commroof check t").out), HasSubstr("rank 2 ran no communication kernel"));
  EXPECT_THAT(shell("mkdir e && gzip </dev/null >e/host-pid1.log.gz && commroof check e").err,
              HasSubstr("is empty"));
}

TEST_F(SlowJob, AsksForTheFactsThatAVerdictOnTransfersNeeds) {
  record("two-hosts", {.tp = 16, .dp = 1, .steps = 2, .transfer_us = 4000});
  EXPECT_THAT(shell("commroof check two-hosts").out, HasSubstr("--nics"));
  EXPECT_EQ(answer("two-hosts --nics 8x400"), "problem: slow-transfer step-time");
  record("one-gpu-each", {.tp = 4, .dp = 1, .transfer_us = 900, .visible_gpus = 1});
  EXPECT_EQ(answer("one-gpu-each"), "unknown: step-time cannot-tell");
  EXPECT_EQ(answer("one-gpu-each --nodes 1"), "problem: slow-transfer step-time");
}

TEST_F(SlowJob, PrefersAMeasurementGivenBesideTheTraces) {
  record("t", {.tp = 8, .dp = 1, .transfer_us = 700, .gpu = "Unknown GPU"});
  EXPECT_EQ(answer("t"), "unknown: step-time cannot-tell");
  write("idle.log", CurveLog{.gpu = "Unknown GPU"}.text());
  EXPECT_THAT(unwrapped(shell("commroof check t idle.log").out),
              AllOf(HasSubstr("[slow-transfer]"), HasSubstr("idle.log")));
}

TEST_F(SlowJob, NamesTheGroupThatIsSlowerThanItsPeersAndNoStraggler) {
  record("t", {.tp = 2, .dp = 4, .transfer_us = 200, .gpu = "Unknown GPU", .transfer_factor = {{4, 5}}});
  const nlohmann::json findings = json_of("check t").at("findings");
  EXPECT_EQ(findings.at(0).at("id"), "slow-transfer");
  EXPECT_EQ(findings.at(0).at("ranks"), nlohmann::json({4, 5}));
}

TEST_F(SlowJob, OffersLargerMessagesWhereLatencyLimitsAndGraphsWhereLaunchesDo) {
  record("small", {.tp = 8, .dp = 1, .kernel_us = 12, .bytes = 8 * kKiB, .transfer_us = 15});
  EXPECT_EQ(json_of("report small").at("jobs").at(0).at("transfers").at(0).at("health").at("limit"),
            "latency");
  EXPECT_THAT(shell("commroof check small").out, HasSubstr("fewer and larger messages"));
  record("eager", {.kernel_us = 2, .transfer_us = 8});
  EXPECT_EQ(largest_gain("eager"), "use-graphs");
  constexpr const char* kAdvice = "Launch the kernels with CUDA graphs";
  EXPECT_THAT(unwrapped(shell("commroof check eager").out), HasSubstr(kAdvice));
  record("graphs", {.style = SimulatedTraces::Style::graphs, .kernel_us = 2, .transfer_us = 8});
  EXPECT_THAT(unwrapped(shell("commroof check graphs").out),
              AllOf(HasSubstr("Verdict"), Not(HasSubstr(kAdvice))));
}

TEST_F(SlowJob, HasAReportThatStaysSmallAndShowsTheStragglerAmongManyRanks) {
  record("t", {.tp = 8,
               .dp = 16,
               .pp = 2,
               .steps = 2,
               .layers = 1,
               .micro_batches = 1,
               .gpu = "H100 <script>",
               .kernel_factor = {{77, 1.5}}});
  ASSERT_EQ(shell("commroof report t -o out").code, 0);
  for (const char* chart : {"step", "waits", "timeline"})
    EXPECT_THAT(read(fmt::format("out/charts/{}.svg", chart)), HasSubstr(">rank 77<"));
  EXPECT_THAT(read("out/report.html"), Not(HasSubstr("<script")));
  EXPECT_LT(read("out/report.html").size(), 150 * kKiB);
  EXPECT_EQ(shell("commroof import t -o t/rank0.json --overwrite").code, 2);
}

TEST_F(SlowJob, LeavesRoomInItsReportForWhatLiesBesideTheTraces) {
  record("t", {});
  write("t/ports.txt", sample("perftest.txt"));
  write("t/job.log", "[rank1]: RuntimeError: CUDA error: an illegal memory access was encountered\n");
  EXPECT_THAT(shell("commroof report t").out,
              AllOf(HasSubstr("Verdict: Not normal"), HasSubstr("Where the time"),
                    HasSubstr("The errors in the logs"), HasSubstr("mlx5")));
}

TEST_F(SlowJob, IsComparedWithAnother) {
  record("a", {});
  record("same", {.seed = 2});
  record("b", {.kernel_factor = {{1, 1.2}}});
  EXPECT_EQ(json_of("compare a same").at("verdict"), "no-difference");
  EXPECT_EQ(json_of("compare b a").at("verdict"), "faster");
  EXPECT_THAT(unwrapped(shell("commroof compare a b -o out").out),
              AllOf(HasSubstr("B's steps are slower"), HasSubstr("is waiting for ranks"),
                    HasSubstr("B: Rank 1 keeps")));
  record("uneven", {.host_delay_us = [](int /*rank*/, int step) { return step == 1 ? 30000.0 : 0.0; }});
  EXPECT_EQ(json_of("compare a uneven").at("verdict"), "unknown-noise");
  record("unmarked", {.marks_steps = false});
  EXPECT_THAT(shell("commroof compare a unmarked").out,
              testing::StartsWith("Cannot tell which job is faster"));
  EXPECT_EQ(shell("commroof compare a b --fail-over 5%").code, 2);
  EXPECT_THAT(shell("commroof compare a .").err, HasSubstr("5 jobs"));
}

}  // namespace
}  // namespace commroof::test
