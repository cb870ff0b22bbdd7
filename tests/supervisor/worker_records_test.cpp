// A script replaces the workers, to test what the supervisor makes of their records and of NCCL's log.

#include "backends/nccl_library.hpp"
#include "protocol/record_stream.hpp"
#include "study/run/default_sweep.hpp"
#include "study/run/pairs.hpp"
#include "study/study_runner.hpp"
#include "support/process.hpp"
#include "util/error.hpp"

namespace commroof::test {
namespace {

class ScriptedWorkers : public InFolder {
 protected:
  /// The layout has two hosts with a GPU each. The script gets the worker's command line.
  supervisor::JobContext context_with(const std::string& script) {
    write("workers", fmt::format("cd {}\n{}", shell_command({path("")}), script));
    return {.layout = {.ranks = 2,
                       .nodes = 2,
                       .library = {"NCCL"},
                       .cluster = supervisor::Cluster{.launcher = {"/bin/sh", path("workers")}}},
            .timeout = Seconds(60),
            .log_folder = path(""),
            .on_progress = [](const supervisor::Progress& /*progress*/) {},
            .on_checkpoint = [](const Result& /*result*/) {}};
  }

  /// Returns the records of a run of one point, on that many hosts in groups of two.
  static std::string one_run(int hosts = 2) {
    std::string lines = record_lines(
        commroof::Run{.collective = Collective::all_reduce, .ranks = 2, .nodes = 2, .library = {"NCCL"}});
    for (int rank = 0; rank < hosts; ++rank) {
      lines += record_lines(Device{.rank = rank, .host = fmt::format("n{}", rank), .group = rank / 2});
      lines += record_lines(RankTime{.rank = rank, .time_us = 10});
    }
    return lines + record_lines(Point{.bytes = kKiB, .time_us = 10, .choice = {"RING", "LL128"}}) +
           record_lines(RunEnd{});
  }

  Result study_with(const std::string& script, const std::vector<Variable>& environment = {},
                    const std::optional<std::string>& program = {}) {
    const supervisor::JobContext context = context_with(script);
    const study::StudyPlan plan{.record = {.repeats = 1},
                                .arms = {{.name = "a",
                                          .environment = environment,
                                          .layout = context.layout,
                                          .sizes = {{kKiB, kKiB}},
                                          .program = program}}};
    Result result;
    study::run_study(context, plan, study::Journal(path("steps"), "", true), [] { return Repeat{}; }, result);
    return result;
  }

  static std::string status_in(const Result& result) {
    return std::string(name_of(result.study.value().arms.at(0).status));
  }
};

TEST_F(ScriptedWorkers, AnArmIsUnsupportedByItsFailuresKindAndNeverByItsWords) {
  write("fault",
        failure_line({Failure::Kind::library_error, "it needs peer access, and has no luck.", 1, "n1"}));
  const Result failed = study_with("cat fault; exit 3");
  EXPECT_EQ(status_in(failed), "failed");
  const Failure& failure = failed.failures.at(0);
  EXPECT_TRUE(failure.kind == Failure::Kind::library_error && failure.rank == 1 && failure.arm == "a");

  EXPECT_EQ(
      status_in(study_with("echo 'error: writes do not arrive, although CUDA grants peer access'; exit 3")),
      "failed");

  write("refusal", failure_line({Failure::Kind::unsupported, "not here."}));
  const Result refused = study_with("cat refusal; exit 3");
  EXPECT_EQ(status_in(refused), "unsupported");
  EXPECT_THAT(refused.failures, IsEmpty());
}

TEST_F(ScriptedWorkers, AnExternalProgramIsUnsupportedOnlyIfNcclReportsInvalidUsage) {
  write("run", one_run());
  const auto status_after = [&](const std::string& line) {
    return status_in(
        study_with(fmt::format(R"(case "$*" in *--attribute*) cat run;; *) echo "{}"; exit 3;; esac)", line),
                   {}, "/all_reduce_perf"));
  };
  EXPECT_EQ(status_after("n1: Test NCCL failure common.cu:1 'invalid usage'"), "unsupported");
  EXPECT_EQ(status_after("n1: Test CUDA failure common.cu:1 'invalid argument'"), "failed");
  EXPECT_EQ(status_after("this host has no route"), "failed");
}

TEST_F(ScriptedWorkers, Ll128IsForcedOnlyWhereNcclsOwnTableEnablesIt) {
  write("run", one_run());
  const auto study_under = [&](const char* bandwidth) {
    write("table",
          fmt::format(
              "n0:1:1 [0] NCCL INFO     AllReduce |  9.0/ 1.0 | 9.0/{0} | 9.0/ 3.0 | 9.0/ 1.0 | 9.0/{0} | "
              "9.0/ 3.0 | 0.0/ 0.0 |\n",
              bandwidth));
    return study_with("echo \"$*\" >>commands; cat table run", {{"NCCL_PROTO", "^LL,Simple"}});
  };
  EXPECT_THAT(study_under("   0.0").study.value().arms.at(0).remark, HasSubstr("does not enable LL128"));
  EXPECT_THAT(read("commands"), Not(HasSubstr("NCCL_PROTO")));
  EXPECT_EQ(status_in(study_under("   2.5")), "measured");
  EXPECT_EQ(status_in(study_with("cat run", {{"NCCL_PROTO", "LL128"}})), "unsupported");
}

TEST_F(ScriptedWorkers, OnlyASettingThatNcclDidNotLogIsInDoubt) {
  write("run", "n0:1:1 [0] NCCL INFO NCCL_NTHREADS set by environment to 256.\n" + one_run());
  const Result result = study_with("cat run", {{"NCCL_NTHREADS", "256"}, {"NCCL_TYPO", "1"}});
  EXPECT_THAT(result.study.value().arms.at(0).remark,
              AllOf(HasSubstr("NCCL_TYPO"), Not(HasSubstr("NCCL_NTHREADS"))));
}

TEST_F(ScriptedWorkers, RunCountsHostsInOneNvlinkDomainAsOneNode) {
  write("run", one_run());
  for (const int nodes : {1, 2}) {
    write("log",
          fmt::format(
              "n0:1:1 [0] NCCL INFO comm 0x1 rank 0 nRanks 2 nNodes {} localRanks 2 localRank 0 MNNVL 1\n",
              nodes));
    Result result;
    study::run_default_sweep(context_with("case \"$*\" in *--attribute*) cat log;; esac; cat run"),
                             {.sizes = {kKiB, kKiB}, .launches = {Launch::eager}}, result);
    EXPECT_EQ(result.runs.at(0).nodes, nodes);
  }
}

TEST_F(ScriptedWorkers, EachPairHasTheNodesThatNcclCountsForIt) {
  write("run", record_lines(NodeCounts{{1, 1, 2, 2}}) + one_run(4));
  Result result;
  study::run_pairs(context_with("case \"$*\" in *--count-nodes*) cat run;; esac"), {kKiB, 1}, result);
  ASSERT_EQ(result.runs.size(), 2U);
  EXPECT_EQ(result.runs[0].nodes, 1);
  EXPECT_EQ(result.runs[1].nodes, 2);
}

TEST(NcclErrors, InvalidUsageIsARefusalOnlyOfWhatALibraryMayLack) {
  using backends::throw_nccl_error;
  using backends::nccl::kInvalidUsage;
  constexpr backends::nccl::Status kInternalError = 3;
  EXPECT_THROW(throw_nccl_error(kInvalidUsage, {"starting", true}, "invalid usage", ""), Unsupported);
  EXPECT_THROW(
      throw_nccl_error(kInternalError, {"starting", true}, "", "Error : no algorithm/protocol available"),
      Unsupported);
  EXPECT_THROW(throw_nccl_error(kInvalidUsage, {"connecting"}, "", "Duplicate GPU detected"), LibraryError);
  EXPECT_THROW(throw_nccl_error(kInternalError, {"starting", true}, "", "it has no peer access"),
               LibraryError);
}

}  // namespace
}  // namespace commroof::test
