// Each fault ends every worker, keeps the finished points, and is named with its rank, host and operation.

#include "result/result_json.hpp"
#include "support/process.hpp"

namespace commroof::test {
namespace {

/// Rank 0 is on n1 and rank 1 on n2. A fault in MPI strikes at 8 KiB, after five sizes in two placements.
class FaultAcrossHosts : public WithHosts {
 protected:
  static std::string run_with(const std::string& fault, const std::string& wrapper = "") {
    return fmt::format(
        "commroof run --backend mpi --quick --max-bytes 128K --timeout 100 -o disk/out --hosts n[1-2] "
        "--per-node 1 --launcher {}",
        shell_command({fmt::format("mpirun -np {{ranks}} -H {{slots}} -x MPI_FAULT={} -x LD_PRELOAD={} {}",
                                   fault, built("stand_ins/libmpi_faults.so"), wrapper)}));
  }

  /// Expects a result with the finished points and no worker left, and returns the message of the failure.
  std::string expect_clean_end(const Outcome& outcome, int code = 3) {
    EXPECT_EQ(outcome.code, code) << outcome.err;
    const Result result = result_in("disk/out");
    EXPECT_EQ(result.runs.at(0).points.size(), 10U);
    EXPECT_FALSE(result.runs.at(0).complete);
    EXPECT_THAT(read("disk/out/report.html"), HasSubstr("run-aborted"));
    EXPECT_THAT(survivors(), IsEmpty());
    EXPECT_THAT(unwrapped(outcome.out), HasSubstr(result.failures.at(0).message));
    return result.failures.at(0).message;
  }
};

class RankFault : public FaultAcrossHosts,
                  public ::testing::WithParamInterface<std::pair<const char*, const char*>> {};

TEST_P(RankFault, IsNamed) {
  const std::string fault = GetParam().first;
  // A short timeout could also end a slow start, so only the faults that need one get it.
  const bool stalls = fault == "hang" || fault == "freeze";
  EXPECT_THAT(expect_clean_end(on_hosts(2, run_with(fault) + (stalls ? " --timeout 4" : ""))),
              AllOf(::testing::StartsWith("rank 1 on n2"), HasSubstr("all_reduce of 8 KiB"),
                    HasSubstr(GetParam().second)));
  const Failure failure = result_in("disk/out").failures.at(0);
  const std::string_view kind = stalls ? "hung" : "crashed";
  EXPECT_EQ(name_of(failure.kind), fault == "error" ? "library_error" : kind);
  EXPECT_EQ(failure.rank, 1);
  EXPECT_EQ(failure.host, "n2");
  EXPECT_THAT(failure.activity.value_or(""), HasSubstr("all_reduce of 8 KiB"));
}

INSTANTIATE_TEST_SUITE_P(Kinds, RankFault,
                         ::testing::Values(std::pair{"die", "signal 9"}, std::pair{"exit", "code 0"},
                                           std::pair{"hang", "blocked"}, std::pair{"freeze", "4 s"},
                                           std::pair{"error", "MPI_ERR_INTERN"}),
                         [](const auto& instance) { return instance.param.first; });

TEST_F(FaultAcrossHosts, CtrlCAndSigtermEndTheRun) {
  for (const auto& [signal, code] : {std::pair{"INT", 130}, {"TERM", 3}}) {
    const Outcome outcome = on_hosts(
        2, fmt::format("rm -rf disk; {} & until grep -qs '^ *2048 ' "
                       "disk/out/logs/eager.log; do sleep 0.1; done; sleep 0.5; kill -{} $!; wait $!",
                       run_with("hang"), signal));
    EXPECT_THAT(expect_clean_end(outcome, code), HasSubstr("all_reduce of 8 KiB"));
    EXPECT_EQ(result_in("disk/out").failures.at(0).kind, Failure::Kind::interrupted);
  }
}

TEST_F(FaultAcrossHosts, AKilledSupervisorLeavesNoWorkerAndAResultThatSaysItIsUnfinished) {
  on_hosts(2, run_with("hang") +
                  " & until [ \"$(grep -so '\"time_us\"' disk/out/result.json | wc -l)\" = 10 "
                  "]; do sleep 0.1; done; kill -KILL $!");
  EXPECT_THAT(survivors(), IsEmpty());
  const Result result = result_in("disk/out");
  EXPECT_EQ(result.runs.at(0).points.size(), 10U);
  EXPECT_FALSE(result.runs.at(0).complete);
  const Outcome checked = shell("commroof check disk/out");
  EXPECT_EQ(checked.code, 1);
  EXPECT_THAT(unwrapped(checked.out), HasSubstr("run-aborted"));
}

TEST_F(FaultAcrossHosts, ARankThatNeverStartsIsNamed) {
  const Outcome outcome = on_hosts(
      2, run_with("none", R"(sh -c '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || exec sleep 600; exec "$@"' sh)") +
             " --timeout 4");
  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("error: rank 1 on n2"), HasSubstr("joining the other ranks")));
  EXPECT_THAT(survivors(), IsEmpty());
}

TEST_F(FaultAcrossHosts, ARankThatExitsBeforeItStartsIsNamedWithOrWithoutTheLaunchersHelp) {
  // Rank 1 ends once rank 0 is under way, since ranks that are ended unstarted are as silent as the culprit.
  write("wrapper", R"(cd "$TEST_FOLDER"
    if [ "$OMPI_COMM_WORLD_RANK" = 0 ]; then "$@" | tee said; else until [ -s said ]; do sleep 0.1; done; exit 7; fi)");
  write("mute-mpirun", R"(set -o pipefail; mpirun "$@" 2>&1 | grep --line-buffered -v 'Process name')");
  for (const char* launcher : {"mpirun", "bash mute-mpirun"}) {
    const Outcome outcome =
        on_hosts(2, fmt::format("rm -f said; commroof run --backend mpi --hosts n[1-2] --per-node 1 "
                                "--launcher '{} -np {{ranks}} -H {{slots}} sh {}'",
                                launcher, path("wrapper")));
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("code 7"), HasSubstr("rank 1 on n2"), Not(HasSubstr("on n1"))));
  }
}

TEST_F(FaultAcrossHosts, AHostThatCannotBeReachedIsNamedInTheLaunchersWords) {
  const Outcome outcome = on_hosts(2, "commroof run --backend mpi --hosts n1,n9");
  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(outcome.err, HasSubstr("connect to host n9"));
  EXPECT_THAT(survivors(), IsEmpty());
}

TEST_F(FaultAcrossHosts, AFullDiskEndsTheRunAndKeepsFinishedPoints) {
  // The disk fills while the slow sizes are measured. The larger one has room for the reserve.
  for (const char* size : {"8m", "1m"}) {
    const Outcome outcome =
        on_hosts(2, fmt::format("rm -rf kept; mkdir -p disk kept tmp; mount -t tmpfs -o size={} none disk; "
                                "TMPDIR=$PWD/tmp {} --max-bytes 64K & "
                                "until grep -qs '^ *2048 ' disk/out/logs/eager.log; do sleep 0.02; done; cat "
                                "/dev/zero >disk/filler; wait $!; code=$?; cp disk/out/result.json kept; cp "
                                "tmp/commroof.*/result.json kept; exit $code",
                                size, run_with("slow")));
    EXPECT_EQ(outcome.code, 3) << outcome.err;
    const Result result = result_in("kept");
    EXPECT_GE(result.runs.at(0).points.size(), 10U);
    EXPECT_THAT(result.failures.at(0).message,
                AllOf(HasSubstr("No space left on device"), ::testing::ContainsRegex("[Rr]ank 0 ")));
    EXPECT_EQ(result.failures.at(0).kind, Failure::Kind::output);
    EXPECT_EQ(contains(outcome.err, "/tmp/commroof."), size == std::string_view("1m")) << outcome.err;
    EXPECT_THAT(survivors(), IsEmpty());
  }
}

class FaultUnderBench : public WithMpi {
 protected:
  Outcome bench_with(const std::string& fault, const std::string& flags) {
    return shell(
        fmt::format("mpirun -np 2 -x MPI_FAULT={} -x LD_PRELOAD={} commroof bench all_reduce --backend mpi "
                    "-b 1K -e 64K -f 2 {}",
                    fault, built("stand_ins/libmpi_faults.so"), flags));
  }
};

TEST_F(FaultUnderBench, TheRankThatHangsReportsFirstAndTheJsonIsKept) {
  const Outcome outcome = bench_with("hang", "-T 2 -w 0 -J out.json");
  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(outcome.err.substr(outcome.err.find("error: ")),
              AllOf(::testing::StartsWith("error: rank 1 on "), HasSubstr("all_reduce of 8 KiB")));
  const Result result = result_from_json(shell("commroof import out.json --json").out);
  EXPECT_EQ(result.runs.at(0).points.size(), 6U);
  EXPECT_FALSE(result.runs.at(0).complete);
  EXPECT_THAT(survivors(), IsEmpty());
}

TEST_F(FaultUnderBench, AFaultBeforeTheFirstPointStillLeavesTheJson) {
  EXPECT_NE(bench_with("die", "-J out.json").code, 0);
  EXPECT_THAT(read("out.json"), HasSubstr(R"("results": [])"));
}

TEST_F(FaultUnderBench, AnInterruptPrintsTheFinishedPoints) {
  const Outcome outcome = shell(
      "commroof bench all_reduce --backend mpi -b 1K -e 1K -N 0 -n 100000 --json -J out.json & "
      "until grep -qs actual_iter out.json; do sleep 0.05; done; kill -TERM $!; wait $!");
  EXPECT_EQ(outcome.code, 128 + 15);
  const Result result = result_from_json(outcome.out);
  EXPECT_EQ(result.runs.at(0).points.size(), 2U);
  EXPECT_EQ(result.failures.at(0).kind, Failure::Kind::interrupted);
}

TEST_F(FaultUnderBench, OutputThatCannotBeWrittenIsAnError) {
  const Outcome outcome = shell("commroof bench all_reduce --backend mpi -b 1K -e 1K >/dev/full");
  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.err, HasSubstr("No space left on device"));
}

}  // namespace
}  // namespace commroof::test
