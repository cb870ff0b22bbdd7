#include <random>

#include "diagnosis/verdict.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "support/simulated_recordings.hpp"
#include "support/traces.hpp"

namespace commroof::test {
namespace {

TracedJob only_job_in(const Strings& files) {
  Result result = read_recordings(files);
  EXPECT_EQ(result.jobs.size(), 1U);
  return std::move(result.jobs.at(0));
}

std::string findings_on_recordings(const Strings& files) {
  const diagnosis::Findings findings = diagnosis::diagnose(read_recordings(files));
  std::string text(name_of(diagnosis::verdict_of(findings).kind));
  for (const diagnosis::Finding& finding : findings)
    text += fmt::format("\n{}: {}", id_of(finding), finding.message);
  return text;
}

Strings with_replaced(Strings files, const std::string& from, const std::string& to) {
  for (std::string& file : files) {
    const std::size_t place = file.find(from);
    if (place != std::string::npos) file.replace(place, from.size(), to);
  }
  return files;
}

// A wrong pairing would take the shortest of four unrelated kernels for the transfer, which is longer.
TEST(RecordedWindows, CallsAreMatchedWhereverTheWindowsBeginAndHoweverTheClocksDiffer) {
  for (unsigned seed = 1; seed <= 12; ++seed) {
    std::mt19937 random(seed);
    const auto within = [&](double most) { return std::uniform_real_distribution(-most, most)(random); };
    const std::array errors{within(4000), within(4000), within(4000), within(4000)};
    const SimulatedRecordings job{
        .steps = 110,
        .in_graph = seed % 3 != 0,
        .seed = seed,
        .windows = {{1e4 + within(1e3), 5e4}, {7e4 + within(1e3), 12e4}, {14e4, 19e4 + within(1e3)}},
        .clock_error_us = [&](int rank) { return errors.at(static_cast<std::size_t>(rank)); }};
    SCOPED_TRACE(seed);
    const TracedJob found = only_job_in(job.files());
    EXPECT_EQ(found.windows, 2U);
    EXPECT_GE(found.steps_us.size(), 36U);
    EXPECT_EQ(found.unmatched_calls, 0U);
    ASSERT_EQ(found.transfers.size(), 1U);
    EXPECT_EQ(found.transfers[0].calls, 8);
    EXPECT_EQ(found.transfers[0].bytes, 8192U);
    EXPECT_NEAR(found.transfers[0].mean_transfer_us, 10, 0.01);
    EXPECT_THAT(found.stragglers, IsEmpty());
  }
}

TEST(RecordedWindows, ALateRankIsNamedOnClocksThatDiffer) {
  for (int late = 0; late < 4; ++late) {
    const SimulatedRecordings job{.windows = {{5e3, 1e5}},
                                  .clock_error_us = [](int rank) { return 700.0 * rank; },
                                  .late_us = late_in_every_step(late, 300)};
    EXPECT_EQ(stragglers_in(read_recordings(job.files())), fmt::format("{} host", late));
  }
}

TEST(RecordedWindows, ARankThatIsLateOnlyWhileTheJobWarmsUpIsNoStraggler) {
  const SimulatedRecordings job{
      .late_us = [](int rank, int step) { return rank == 2 && step < 6 ? 2e4 : 0; }};
  EXPECT_EQ(stragglers_in(read_recordings(job.files())), "none");
  EXPECT_LT(only_job_in(job.files()).step_us, 1900);
}

TEST(RecordedWindows, AnOptimizerMakesItsMicroBatchesOneStepButLoggingDoesNot) {
  EXPECT_EQ(only_job_in(SimulatedRecordings{.rare_kernel = {5, 500}}.files()).transfers.at(0).calls, 40);
  EXPECT_EQ(only_job_in(SimulatedRecordings{.rare_kernel = {5, 3}}.files()).transfers.at(0).calls, 8);
}

TEST(RecordedWindows, APauseOfAllRanksIsLeftOutButAStallOfOneIsNot) {
  const SimulatedRecordings paused{.late_us = [](int /*rank*/, int step) { return step == 30 ? 1e6 : 0; }};
  EXPECT_LT(only_job_in(paused.files()).step_us, 1900);
  EXPECT_THAT(findings_on_recordings(paused.files()),
              AllOf(testing::StartsWith("unknown"), HasSubstr("For 91% of the time, all GPUs stand idle")));

  const SimulatedRecordings stalled{
      .late_us = [](int rank, int step) { return rank == 1 && step == 30 ? 1e6 : 0; }};
  EXPECT_GT(only_job_in(stalled.files()).step_us, 1e4);
}

TEST(RecordedWindows, ARankThatMakesThePausesLongerIsAStraggler) {
  const SimulatedRecordings job{
      .late_us = [](int rank, int step) { return step % 10 == 9 ? 5e4 + (rank == 2 ? 3e4 : 0) : 0; }};
  EXPECT_EQ(stragglers_in(read_recordings(job.files())), "2 host");
}

TEST(RecordedWindows, WindowsThatOneRankLacksKeepTheJobFromBeingCalledNormal) {
  SimulatedRecordings job{.steps = 110, .windows = {{0, 4e4}, {5e4, 9e4}, {1e5, 14e4}, {15e4, 19e4}}};
  Strings files = job.files();
  job.windows.resize(2);
  files[2] = job.files()[2];
  EXPECT_THAT(findings_on_recordings(files),
              AllOf(testing::StartsWith("unknown"), HasSubstr("when not all ranks recorded")));
}

TEST(RecordedWindows, AJobWhoseKernelsHaveStoppedIsNotNormalUnlessItHasExited) {
  const Strings files = SimulatedRecordings{.windows = {{0, 15e6}}}.files();
  EXPECT_THAT(findings_on_recordings(files),
              AllOf(testing::StartsWith("unknown"), HasSubstr("The job may hang")));
  EXPECT_THAT(findings_on_recordings(with_replaced(files, "name 0", "exit\nname 0")),
              testing::StartsWith("normal"));
}

TEST(RecordedWindows, WindowsThatEndBeforeTheFirstCollectiveSaySo) {
  const SimulatedRecordings job{.layers = 0, .in_graph = false};
  EXPECT_THAT(findings_on_recordings(job.files()),
              AllOf(testing::StartsWith("unknown"), HasSubstr("only its start-up")));
}

TEST(RecordedWindows, TheBroadcastsOfAStartUpAreNoSteps) {
  Strings files = SimulatedRecordings{.in_graph = false}.files();
  for (std::string& file : files) file = replaced(file, " AllReduce ", " Broadcast ");
  EXPECT_THAT(findings_on_recordings(files), HasSubstr("No step repeats"));
}

TEST(RecordedWindows, ACommunicatorThatTheWindowsMissKeepsTheJobFromBeingCalledNormal) {
  const Strings files = SimulatedRecordings{.windows = {{0, 1e5}}}.files();
  EXPECT_THAT(findings_on_recordings(files), testing::StartsWith("normal"));
  const std::string other = "comm 1 99 0 0 4 1 -\nused 1 9000000000\n";
  EXPECT_THAT(findings_on_recordings(with_replaced(files, "name 0", other + "name 0")),
              testing::StartsWith("normal"));
  EXPECT_THAT(findings_on_recordings(with_replaced(files, "name 0", other + "used 1 19000000000\nname 0")),
              AllOf(testing::StartsWith("unknown"), HasSubstr("also uses 1 communicator")));
}

TEST(RecordedWindows, WithoutAStepThatRepeatsTheJobIsNotCalledNormal) {
  const SimulatedRecordings job{.layers = 2, .steps = 1};
  EXPECT_THAT(findings_on_recordings(job.files()),
              AllOf(testing::StartsWith("unknown"), HasSubstr("No step repeats")));
}

TEST(RecordedWindows, TheLayersOfAStepThatIsLongerThanItsWindowAreNotTakenForSteps) {
  for (const bool in_graph : {false, true}) {
    // Each step has 21 ms of layers, and then 12 ms of other work.
    SimulatedRecordings job{.layers = 100,
                            .steps = 2,
                            .in_graph = in_graph,
                            .windows = {{0, 5e3}, {3e4, 1e5}},
                            .rare_kernel = {1, 12e3}};
    EXPECT_THAT(findings_on_recordings(job.files()), HasSubstr("No step repeats")) << in_graph;
    // Where that work lies between layers, it still counts, and is not taken for a pause.
    job.steps = 3;
    job.windows.back().second = 75e3;
    const TimeSplit split = mean_split(only_job_in(job.files())).value();
    EXPECT_LT(split.exposed_us() / split.total_us(), 0.05) << in_graph;
  }
}

TEST(RecordedWindows, ARankThatRecordedOnlyTheStartDoesNotCostTheOthersTheirWindows) {
  SimulatedRecordings job{.windows = {{0, 1000}, {2e4, 1e5}}};
  Strings files = job.files();
  job.windows.pop_back();
  files[2] = job.files()[2];
  EXPECT_GT(only_job_in(files).steps_us.size(), 30U);
  EXPECT_THAT(findings_on_recordings(files),
              AllOf(testing::StartsWith("unknown"), HasSubstr("no usable trace of rank 2")));
}

TEST(RecordedWindows, TwoRunsInOneFolderStayTwoJobs) {
  Strings files = SimulatedRecordings{}.files();
  for (std::string& file : SimulatedRecordings{.communicator = 8}.files()) files.push_back(std::move(file));
  const Result result = read_recordings(files);
  ASSERT_EQ(result.jobs.size(), 2U);
  for (const TracedJob& job : result.jobs) EXPECT_EQ(job.ranks.size(), 4U);
}

TEST(RecordedWindows, WorkersThatInheritOneRankTakeThoseOfTheirCommunicator) {
  Strings files = SimulatedRecordings{.late_us = late_in_every_step(3, 300)}.files();
  for (int rank = 0; rank < 4; ++rank)
    files = with_replaced(files, fmt::format(" {} 4 node", rank), " 0 1 node");
  EXPECT_EQ(stragglers_in(read_recordings(files)), "3 host");
}

TEST(RecordedWindows, WithoutNcclsPluginTheWaitInASendIsNotCalledATransfer) {
  Strings files = SimulatedRecordings{.in_graph = false}.files();
  for (std::string& file : files) {
    Strings lines;
    for (const std::string_view line : split(file, '\n')) {
      if (!line.starts_with("comm ") && !line.starts_with("call ")) lines.emplace_back(line);
    }
    file = replaced(join(lines, "\n"), "name 2 sample", "name 2 ncclDevKernel_SendRecv");
  }
  const TimeSplit split = mean_split(only_job_in(files)).value();
  EXPECT_NEAR(split.unsplit_us, 40, 0.1);
  EXPECT_NEAR(split.transfer_us, 80, 0.1);
}

TEST(RecordedGraphs, AGraphGetsNoSizesIfAnotherCaptureFitsAsWell) {
  const Strings files = SimulatedRecordings{.layers = 1}.files();
  const auto bytes_with = [&](const std::string& captures) {
    Strings changed = with_replaced(files, "captured 1 1 0 1 AllReduce ncclBfloat16 8192 0 0 0\n", captures);
    for (std::string& file : changed) {
      for (std::size_t at = 0; (at = file.find(" 1 2 1\n", at)) != std::string::npos;)
        file.replace(at, 7, " 1 9 1\n");
    }
    return only_job_in(changed).transfers.at(0).bytes;
  };
  const auto capture = [](int graph, int bytes) {
    return fmt::format("captured {0} 1 0 {0} AllReduce ncclBfloat16 {1} 0 0 0\n", graph, bytes);
  };
  EXPECT_EQ(bytes_with(capture(6, 64) + capture(8, 128) + capture(10, 256)), 128U);
  EXPECT_EQ(bytes_with(capture(7, 64) + capture(8, 64)), 64U);
  EXPECT_EQ(bytes_with(capture(7, 64) + capture(8, 128)), std::nullopt);
}

TEST(RecordingFiles, ADamagedLineIsNamedAndALaterFormatIsRefused) {
  const Strings files = SimulatedRecordings{.steps = 8}.files();
  EXPECT_THAT(findings_on_recordings(with_replaced(files, "name 3 rare", "k 12 x")),
              AllOf(testing::StartsWith("unknown"), HasSubstr("prof/0.commroof:8: this line is damaged")));
  EXPECT_THAT(
      [&] { read_recordings(with_replaced(files, "recording 1", "recording 2")); },
      testing::ThrowsMessage<InputError>(HasSubstr("prof/0.commroof:1: this recording has format 2")));
}

RC_GTEST_PROP(RecordingFiles, AFileThatIsCutAnywhereNamesNoStraggler, ()) {
  static const Strings kWhole = SimulatedRecordings{.layers = 3, .steps = 14, .in_graph = false}.files();
  Strings files = kWhole;
  std::string& cut = files[*rc::gen::inRange<std::size_t>(0, 4)];
  cut.resize(*rc::gen::resize(100, rc::gen::inRange<std::size_t>(21, cut.size())));
  RC_ASSERT(stragglers_in(read_recordings(files)) == "none");
}

}  // namespace
}  // namespace commroof::test
