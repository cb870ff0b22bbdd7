#include "support/process.hpp"
#include "support/property.hpp"
#include "support/traces.hpp"
#include "util/regex.hpp"

namespace commroof::test {
namespace {

using Style = SimulatedTraces::Style;

SimulatedTraces any_job() {
  SimulatedTraces job{.tp = *rc::gen::element(1, 2, 4),
                      .dp = *rc::gen::element(2, 3),
                      .pp = *rc::gen::element(1, 2, 3),
                      .steps = 3,
                      .layers = 2,
                      .layers_of_last_stage = *rc::gen::element(0, 3),
                      .style = *rc::gen::element(Style::named_groups, Style::batched_sends),
                      .seed = *rc::gen::arbitrary<unsigned>()};
  if (job.pp == 1 && *rc::gen::arbitrary<bool>()) job.style = Style::shapes_only;
  return job;
}

RC_GTEST_PROP(Stragglers, AreNotFoundInAHealthyJobHoweverUnevenItsStagesAre, ()) {
  SimulatedTraces job = any_job();
  job.jitter = *rc::gen::element(0.0, 0.01, 0.03);
  RC_ASSERT(stragglers_in(job) == "none");
}

RC_GTEST_PROP(Stragglers, AreTheOriginOfADelayAndNotThoseThatPassItOn, ()) {
  SimulatedTraces job = any_job();
  const int rank = *rc::gen::resize(100, rc::gen::inRange(0, job.ranks()));
  const bool is_host = *rc::gen::arbitrary<bool>();
  if (is_host) job.host_delay_us = late_in_every_step(rank, 15000);
  if (!is_host) job.kernel_factor[rank] = 1.2;
  RC_ASSERT(stragglers_in(job) == fmt::format("{} {}", rank, is_host ? "host" : "gpu"));
}

TEST(Stragglers, CostWhatTheJobLoses) {
  SimulatedTraces job{.tp = 2, .dp = 2};
  const double healthy_us = read_traces(job.traces()).jobs.at(0).step_us;
  job.kernel_factor[3] = 1.2;
  const TracedJob slow = read_traces(job.traces()).jobs.at(0);
  ASSERT_EQ(slow.stragglers.size(), 1U);
  EXPECT_NEAR(slow.stragglers[0].cost_us, slow.step_us - healthy_us, 150);
  EXPECT_NEAR(slow.stragglers[0].kernel_slowdown.value(), 1.2, 0.01);
}

TEST(Stragglers, AreFoundInGraphsAndOldTracesThatNameNoGroup) {
  EXPECT_EQ(stragglers_in({.tp = 4, .dp = 1, .style = Style::graphs, .kernel_factor = {{2, 1.2}}}), "2 gpu");
  EXPECT_EQ(
      stragglers_in({.tp = 2, .dp = 4, .style = Style::graphs, .host_delay_us = late_in_every_step(5, 3000)}),
      "5 host");
  SimulatedTraces old{.tp = 2, .dp = 2, .pp = 2, .layers_of_last_stage = 5, .style = Style::shapes_only};
  EXPECT_EQ(stragglers_in(old), "none");
  old.kernel_factor[6] = 1.2;
  EXPECT_EQ(stragglers_in(old), "6 gpu");
}

TEST(Stragglers, MayBeAWholeHostOrHaveDifferentCauses) {
  SimulatedTraces job{.tp = 4, .dp = 2, .kernel_factor = {{4, 1.2}, {5, 1.2}, {6, 1.2}, {7, 1.2}}};
  EXPECT_EQ(stragglers_in(job), "4,5,6,7 gpu");
  EXPECT_EQ(
      stragglers_in({.dp = 8, .kernel_factor = {{1, 1.2}}, .host_delay_us = late_in_every_step(6, 4000)}),
      "6 host; 1 gpu");
}

TEST(Stragglers, MustBeLateMoreThanOnce) {
  for (const bool marks_steps : {true, false}) {
    SimulatedTraces job{.steps = 6, .marks_steps = marks_steps};
    job.host_delay_us = [](int rank, int step) { return rank == 1 && step == 2 ? 40000.0 : 0.0; };
    EXPECT_EQ(stragglers_in(job), "none");
    job.host_delay_us = [](int rank, int step) { return rank == 1 && step % 2 == 1 ? 10000.0 : 0.0; };
    EXPECT_EQ(stragglers_in(job), "1 host");
  }
}

TEST(Stragglers, InASingleStepAreOnlyThoseWithSlowerKernels) {
  EXPECT_EQ(stragglers_in({.steps = 1, .kernel_factor = {{1, 1.2}}}), "1 gpu");
  const Result late =
      read_traces(SimulatedTraces{.steps = 1, .host_delay_us = late_in_every_step(2, 9000)}.traces());
  EXPECT_EQ(stragglers_in(late), "none");
  EXPECT_THAT(
      diagnosis::diagnose(late),
      testing::Contains(testing::Field(&diagnosis::Finding::message, HasSubstr("waiting is for rank 2"))));
}

TEST(Stragglers, AreNotRanksThatTakeTurnsAtBeingLate) {
  const SimulatedTraces job{
      .steps = 12, .host_delay_us = [](int rank, int step) { return step % 4 == rank ? 8000.0 : 0.0; }};
  EXPECT_EQ(stragglers_in(job), "none");
}

TEST(Stragglers, AreRarelyFoundAmongRanksWhoseInputsVaryAtRandom) {
  int alarms = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    const SimulatedTraces job{
        .dp = seed % 2 == 0 ? 4 : 32, .steps = 3 + static_cast<int>(seed % 5), .jitter = 0.15, .seed = seed};
    if (stragglers_in(job) != "none") ++alarms;
  }
  EXPECT_LE(alarms, 2);
}

TEST(Stragglers, AreFoundWhenTheOthersWaitInGloo) {
  Strings traces = SimulatedTraces{.style = Style::graphs, .kernel_factor = {{3, 1.2}}}.traces();
  for (std::string& trace : traces)
    trace = Regex(R"("kernel", "name": "nccl[^"]*")")
                .replace_all(trace, R"("user_annotation", "name": "gloo:all_reduce")");
  const Result result = read_traces(traces);
  EXPECT_EQ(result.jobs.at(0).ranks.at(0).comm_kernels, 0U);
  EXPECT_EQ(stragglers_in(result), "3 gpu");
}

TEST(Stragglers, AreFoundWhenOneTraceGoesOnAfterItsLastMarkedStep) {
  Strings traces = SimulatedTraces{.kernel_factor = {{3, 1.2}}}.traces();
  traces[1] = replaced(traces[1], "ProfilerStep#5", "other");
  const Result result = read_traces(traces);
  EXPECT_NEAR(result.jobs.at(0).ranks.at(1).step.value().compute_us, 12000, 100);
  EXPECT_EQ(stragglers_in(result), "3 gpu");
}

TEST(Stragglers, WithSlowCopiesOrMoreTokensAreNotCalledSlowGpus) {
  const Strings traces = SimulatedTraces{.kernel_factor = {{2, 1.2}}}.traces();
  Strings copies;
  Strings experts;
  for (const std::string& trace : traces) {
    copies.push_back(
        replaced(trace, R"("kernel", "name": "void gemm)", R"("gpu_memcpy", "name": "void gemm)"));
    experts.push_back(replaced(trace, R"("allreduce")", R"("all_to_allv")"));
  }
  experts[2] = replaced(experts[2], R"("Out msg nelems": )", R"("Out msg nelems": 1)");
  EXPECT_THAT(diagnosis::diagnose(read_traces(copies)).at(0).message, HasSubstr("its copies take longer"));
  EXPECT_THAT(diagnosis::diagnose(read_traces(experts)).at(0).message, HasSubstr("it gets more work"));
}

TEST(Stragglers, ThatAreTheMajorityLeaveTheEarlyRanksNamed) {
  const Result result =
      read_traces(SimulatedTraces{.kernel_factor = {{1, 1.25}, {2, 1.25}, {3, 1.25}}}.traces());
  EXPECT_THAT(
      diagnosis::diagnose(result),
      testing::Contains(testing::Field(&diagnosis::Finding::message, HasSubstr("keep rank 0 waiting"))));
}

TEST(Stragglers, AreNotThePartnersOfARankWhoseTraceIsMissing) {
  Strings traces = SimulatedTraces{.tp = 2, .dp = 2, .kernel_factor = {{3, 1.5}}}.traces();
  traces[3].clear();
  const diagnosis::Findings findings = diagnosis::diagnose(read_traces(traces));
  EXPECT_THAT(findings, testing::Each(testing::Field(&diagnosis::Finding::level, diagnosis::Level::info)));
  EXPECT_THAT(findings, testing::Contains(testing::Field(&diagnosis::Finding::message,
                                                         HasSubstr("no usable trace of rank 3"))));
}

}  // namespace
}  // namespace commroof::test
