// The real recorder in the made-up job of tests/stand_ins/job, through the real binary.

#include <filesystem>

#include "diagnosis/verdict.hpp"
#include "readers/folder.hpp"
#include "readers/inputs.hpp"
#include "support/process.hpp"
#include "support/traces.hpp"

namespace commroof::test {
namespace {

class Recorded : public InFolder {
 protected:
  static std::string job(const std::string& arguments) {
    return fmt::format("{} {}", shell_command({built("stand_ins/job/job")}), arguments);
  }
  Outcome profile(const std::string& arguments, const std::string& options = "",
                  const std::string& before = "") {
    return shell(
        fmt::format("{} commroof profile -o prof --overwrite {} -- {}", before, options, job(arguments)));
  }
  [[nodiscard]] Result result() const { return readers::read_inputs({path("prof")}, {}); }

  /// Each kind of call with its size and its number in a step, in a fixed order.
  [[nodiscard]] Strings calls() const {
    Strings all;
    const Result read = result();
    for (const TracedTransfer& transfer : read.jobs.at(0).transfers)
      add_unique(all, fmt::format("{:g} {}", transfer.calls, describe_call(transfer)));
    std::ranges::sort(all);
    return all;
  }

  const Strings all_reduces{"1 all_reduce of 2 MiB", "1 all_reduce of 4 MiB", "1 all_reduce of 6 MiB"};
};

TEST_F(Recorded, AHealthyJobIsNormalAndItsFolderHoldsAFileForEachProcessAndTheReport) {
  const Outcome outcome = profile("", "", "NCCL_API_KEY=hunter2");
  EXPECT_EQ(outcome.code, 0);
  EXPECT_EQ(outcome.out, "the job is done\n");
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("Communication is not the problem"), HasSubstr("prof/report.html")));
  EXPECT_THAT(read("prof/report.html"), HasSubstr("from commroof profile"));
  EXPECT_EQ(readers::recordings_in(path("prof")).size(), 4U);
  EXPECT_EQ(shell("grep -r hunter2 prof").code, 1);

  const Outcome checked = shell("commroof check prof --strict");
  EXPECT_EQ(checked.code, 0) << checked.out;
  EXPECT_THAT(result().notes, IsEmpty());
  const TracedJob found = result().jobs.at(0);
  EXPECT_EQ(calls(), all_reduces);
  EXPECT_NEAR(found.step_us, 10'000, 10);
  EXPECT_EQ(found.transfers.at(0).transfer_us, 48);
  EXPECT_EQ(found.transfers.at(0).datatype, Datatype::bfloat16);
  EXPECT_EQ(found.ranks.at(0).bytes, found.steps_us.size() * 12 * kMiB);
}

TEST_F(Recorded, CollectivesInAGraphGetTheSizesOfTheirOwnCapture) {
  profile("graph=1 late=2 no_launcher=1");
  EXPECT_EQ(calls(), all_reduces);
  EXPECT_EQ(result().jobs.at(0).transfers.at(0).launch, Launch::graph);
  EXPECT_EQ(stragglers_in(result()), "2 host");
}

TEST_F(Recorded, GroupsOfCallsAreReadFromBothVersionsOfTheInterface) {
  for (const char* const version : {"nccl=4", "nccl=5"}) {
    profile(fmt::format("mixed=1 slow=1 {}", version));
    EXPECT_THAT(calls(), ElementsAre("1 all_gather of 2 MiB", "1 alltoall of 6 MiB", "1 sendrecv of 4 MiB"));
    EXPECT_EQ(result().jobs.at(0).unmatched_calls, 0U);
    EXPECT_EQ(stragglers_in(result()), "1 gpu");
  }
}

TEST_F(Recorded, RanksOnOneGpuGetNoVerdictOnALink) {
  EXPECT_THAT(unwrapped(profile("shared_gpu=1").err), HasSubstr("the ranks share a GPU"));
}

TEST_F(Recorded, AnOldNcclLeavesTheKernelsAndANote) {
  const Outcome outcome = profile("nccl=3 late=1");
  EXPECT_EQ(outcome.code, 0);
  EXPECT_THAT(unwrapped(outcome.err), HasSubstr("NCCL did not load it"));
  EXPECT_EQ(stragglers_in(result()), "1 host");
}

TEST_F(Recorded, WithoutAUsableCuptiTheCallsAreStillCounted) {
  write("other.so", "");
  for (const Outcome& outcome :
       {profile("no_cupti=1", "--cupti other.so"), profile("", "", "STAND_IN_CUPTI_VERSION=140000")}) {
    EXPECT_EQ(outcome.code, 0);
    EXPECT_THAT(unwrapped(outcome.err), AllOf(HasSubstr("could not use CUPTI"), HasSubstr("only the sizes")));
  }
  EXPECT_THAT(calls(), testing::Contains("40 all_reduce of 6 MiB"));
  EXPECT_EQ(shell("commroof check prof --strict").code, 1);
}

TEST_F(Recorded, AJobWithoutCuptiGetsTheOneThatIsNamed) {
  profile("no_cupti=1", "--cupti " + shell_command({built("stand_ins/job/libcupti.so.13")}));
  EXPECT_EQ(calls(), all_reduces);
}

TEST_F(Recorded, TheJobsOwnProfilerSeesEveryKernelWheneverItStarts) {
  // A step has seven kernels. The latest Kineto no longer subscribes.
  for (const auto& [arguments, kernels] :
       {std::pair{"profile_from=0", 280}, {"profile_from=30 subscribes=0", 70}, {"profile_from=30", 70}}) {
    const Outcome outcome = profile(fmt::format("ranks=2 {}", arguments));
    const std::string seen = fmt::format("the job's profiler saw {} kernels\n", kernels);
    EXPECT_EQ(outcome.out, seen + seen + "the job is done\n");
    EXPECT_THAT(unwrapped(outcome.err), HasSubstr("Another profiler started in all ranks"));
  }
  EXPECT_EQ(calls(), all_reduces);
}

TEST_F(Recorded, AProfilerThatStartsBeforeTheFirstWindowIsNotDisturbedByIt) {
  const Outcome outcome = profile("ranks=1 steps=70 profile_from=1 subscribes=0", "--delay 700ms");
  EXPECT_EQ(outcome.out, "the job's profiler saw 483 kernels\nthe job is done\n");
}

TEST_F(Recorded, NsightAndInspectorKeepTheirPlaces) {
  const std::string show = "sh -c 'echo $CUDA_INJECTION64_PATH $NCCL_PROFILER_PLUGIN; exec \"$@\"' sh ";
  const auto with = [&](const char* variable) {
    return shell(fmt::format("{} commroof profile -o prof --overwrite -- {}{}", variable, show, job("")));
  };
  const Outcome inspector = with("NCCL_PROFILER_PLUGIN=libinspector.so");
  EXPECT_THAT(inspector.out, HasSubstr("libcommroof-recorder.so libinspector.so\n"));
  EXPECT_THAT(unwrapped(inspector.err), HasSubstr("NCCL has another profiler plugin"));
  EXPECT_THAT(calls(), ElementsAre("3 collective of unknown size"));

  const Outcome nsight = with("CUDA_INJECTION64_PATH=libToolsInjection64.so");
  EXPECT_THAT(nsight.out, testing::StartsWith("libToolsInjection64.so /"));
  EXPECT_THAT(unwrapped(nsight.err),
              AllOf(HasSubstr("Another profiler started"), HasSubstr("only the sizes")));
}

TEST_F(Recorded, AFullDiskEndsInAWarningAndKeepsWhatWasWritten) {
  // The limit on the size of files would also stop the job's output, if that went to a file.
  const Outcome outcome = shell(
      fmt::format("(commroof profile -o prof -- {}; echo code $?) 2>&1 | cat", job("steps=120 disk=32000")));
  EXPECT_THAT(unwrapped(outcome.out), AllOf(HasSubstr("commroof stops recording, because it cannot write"),
                                            HasSubstr("the job is done"), HasSubstr("code 0")));
  EXPECT_EQ(calls(), all_reduces);
  EXPECT_THAT(result().notes, IsEmpty());
}

TEST_F(Recorded, AClosedPipeDoesNotCostTheExitCodeAndTheJobsOwnReportStays) {
  EXPECT_EQ(shell(fmt::format("(commroof profile -o prof -- sh -c '\"$@\" >/dev/null; exit 5' sh {}; echo $? "
                              ">code) 2>&1 | true; cat code",
                              job("steps=9")))
                .out,
            "5\n");
  shell(fmt::format("commroof profile -o own -- sh -c '\"$@\"; echo mine >own/report.md' sh {}",
                    job("steps=9")));
  EXPECT_EQ(read("own/report.md"), "mine\n");
}

TEST_F(Recorded, AFolderThatTheJobCannotReachOnlyWarns) {
  write("file", "");
  const Outcome outcome =
      shell("eval \"$(commroof profile -o file/prof --print-env)\"; " + job("ranks=1 steps=20"));
  EXPECT_EQ(outcome.code, 0);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write"));
}

TEST_F(Recorded, AForkedChildEndsAtOnceAndWritesNothing) {
  EXPECT_EQ(profile("fork=20").code, 0);
  EXPECT_EQ(readers::recordings_in(path("prof")).size(), 4U);
  EXPECT_EQ(calls(), all_reduces);
  EXPECT_THAT(result().notes, IsEmpty());
}

TEST_F(Recorded, WhatAKilledJobHadWrittenIsRead) {
  EXPECT_EQ(profile("steps=100 killed=80 late=3").code, 1);
  EXPECT_EQ(stragglers_in(result()), "3 host");
}

TEST_F(Recorded, RecordsThatCuptiDropsKeepTheJobFromBeingCalledNormal) {
  EXPECT_THAT(unwrapped(profile("", "", "STAND_IN_CUPTI_DROPS=1").err),
              HasSubstr("The recorder lost events"));
  EXPECT_EQ(shell("commroof check prof --strict").code, 1);
}

TEST_F(Recorded, ALongJobKeepsOnlyItsNewestEventsAndStillKnowsItsGraphs) {
  profile("ranks=2 steps=450 graph=1", "--max-size 64K");
  // Without the limit, these steps take 150 KiB.
  for (const std::string& file : readers::recordings_in(path("prof")))
    EXPECT_LT(std::filesystem::file_size(file), 70 * kKiB);
  EXPECT_EQ(calls(), all_reduces);
  EXPECT_LT(result().jobs.at(0).steps_us.size(), 300U);
}

TEST_F(Recorded, PrintedVariablesRecordInWindows) {
  const Outcome outcome =
      shell("eval \"$(commroof profile -o 'a b/prof' --print-env --window 250ms --every 500ms)\"; " +
            job("steps=200"));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const TracedJob found = readers::read_inputs({path("a b")}, {}).jobs.at(0);
  EXPECT_GE(found.windows, 2U);
  EXPECT_LT(found.steps_us.size(), 150U);
  EXPECT_EQ(found.unmatched_calls, 0U);
}

TEST(RecordedOnAGpu, APytorchJobWithEveryKindOfCallGetsItsGroupsSizesAndStages) {
  const TracedJob job = readers::read_inputs({in_source("tests/stored/1-from-0.2/profile")}, {}).jobs.at(0);
  Strings calls;
  for (const TracedTransfer& transfer : job.transfers) {
    EXPECT_TRUE(transfer.calls == 1 || transfer.collective == Collective::sendrecv) << transfer.calls;
    calls.push_back(fmt::format("{} among {}", describe_call(transfer), transfer.members.value_or("?")));
  }
  EXPECT_THAT(calls,
              testing::IsSupersetOf({"alltoall of 2 MiB among 0-3", "all_gather of 2 MiB among 0-3",
                                     "broadcast of 5.86 KiB among 0-3", "all_reduce of 1 MiB among 2,3",
                                     "sendrecv of 512 KiB among 1,3"}));
  EXPECT_EQ(job.unmatched_calls, 0U);
  EXPECT_EQ(job.shares_gpu, true);
  EXPECT_NEAR(job.step_us, 2200, 150);
}

TEST_F(Recorded, TheTableCountsTheSendsOfARankOverAllItsPeers) {
  EXPECT_THAT(shell("commroof report " + shell_command({in_source("tests/stored/1-from-0.2/profile")})).out,
              testing::ContainsRegex("sendrecv +512 KiB +2 "));
}

}  // namespace
}  // namespace commroof::test
