#include "support/process.hpp"
#include "util/json.hpp"

namespace commroof::test {
namespace {

class ProfileCommand : public InFolder {};

TEST_F(ProfileCommand, TheJobKeepsItsArgumentsStreamsAndExitCode) {
  const Outcome outcome = shell(
      "echo in | commroof profile -- sh -c 'cat; echo \"$@\"; echo wrong >&2; exit 7' sh --help -o 'a  b' -- "
      "x");
  EXPECT_EQ(outcome.code, 7);
  EXPECT_EQ(outcome.out, "in\n--help -o a  b -- x\n");
  EXPECT_THAT(outcome.err, testing::StartsWith("wrong\nwarning: nothing was recorded"));
  EXPECT_EQ(shell("ls -d commroof-*").out, "");
}

TEST_F(ProfileCommand, SignalsReachTheJobOnceAndItsDeathIsPassedOn) {
  write("job", "trap 'echo got $n; n=2' USR1; n=1; touch ready; while :; do sleep 0.02; done\n");
  const Outcome outcome = shell(
      "commroof profile -o prof -- sh job >seen & until [ -e ready ]; do sleep 0.02; done; kill -USR1 $!; "
      "until [ -s seen ]; do sleep 0.02; done; kill -TERM $!; wait $!; echo $?; cat seen");
  EXPECT_EQ(outcome.out, "143\ngot 1\n");
  EXPECT_THAT(outcome.err, HasSubstr("nothing was recorded"));
}

TEST_F(ProfileCommand, KillingItKillsTheJob) {
  shell(
      "commroof profile -o prof -- sh -c 'touch ready; exec sleep 100' & until [ -e ready ]; do sleep 0.02; "
      "done; kill -KILL $!");
  EXPECT_THAT(survivors(), IsEmpty());
}

TEST_F(ProfileCommand, AJobThatCannotStartGivesTheCodeOfAShell) {
  const Outcome outcome = shell("commroof profile -o prof -- no-such-program");
  EXPECT_EQ(outcome.code, 127);
  EXPECT_EQ(outcome.err, "error: cannot start no-such-program: No such file or directory.\n");
}

TEST_F(ProfileCommand, ItRefusesBeforeTheJobStartsAndDeletesOnlyItsOwnFiles) {
  write("old/host-1.commroof", "commroof recording 1\n");
  write("old/notes.txt", "mine");
  write("mine/report.md", "mine");
  for (const auto& [command, message] :
       {std::pair{"commroof profile -o old -- touch ran", "already holds a profile"},
        {"commroof profile -o mine -- touch ran", "commroof did not write it"},
        {"commroof profile touch ran --fast", "put two dashes before the job"},
        {"commroof profile -o prof", "name the job after two dashes"},
        {"commroof profile --window 1ms -- touch ran", "not a time from 10ms"},
        {"commroof profile --print-env", "needs -o"},
        {"RANK=1 WORLD_SIZE=2 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 commroof profile -- touch ran",
         "one folder for all ranks"}}) {
    const Outcome outcome = shell(command);
    EXPECT_EQ(outcome.code, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_FALSE(file_exists(path("ran")));
  shell("commroof profile -o old --overwrite -- no-such-program");
  EXPECT_TRUE(file_exists(path("old/host-1.commroof")));
  EXPECT_EQ(shell("commroof profile -o old --overwrite -- true; ls old").out, "notes.txt\n");
}

TEST_F(ProfileCommand, TheVariablesComeAsKubernetesListsThem) {
  const Json list = Json::parse(shell("commroof profile -o /data/prof --print-env --json --delay 2m").out);
  EXPECT_EQ(list.at(0), (Json{{"name", "COMMROOF_PROFILE_FOLDER"}, {"value", "/data/prof"}}));
  EXPECT_EQ(list.back(), (Json{{"name", "COMMROOF_PROFILE_DELAY_MS"}, {"value", "120000"}}));
}

TEST_F(ProfileCommand, APluginInNcclsConfigurationFileKeepsItsPlace) {
  write("nccl.conf", "NCCL_PROFILER_PLUGIN=libinspector.so\n");
  const Outcome outcome = shell("NCCL_CONF_FILE=nccl.conf commroof profile -o prof --print-env");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("CUDA_INJECTION64_PATH"), Not(HasSubstr("NCCL_PROFILER_PLUGIN"))));
  EXPECT_THAT(outcome.err, HasSubstr("already has a profiler, libinspector.so"));
}

TEST_F(ProfileCommand, UnderALauncherOnlyTheFirstTaskPrintsTheSummary) {
  const Outcome outcome = shell(
      "for task in 0 1 2; do SLURM_PROCID=$task SLURM_STEP_NUM_TASKS=3 SLURM_NTASKS=3 SLURM_STEP_ID=0 "
      "commroof "
      "profile -o prof -- sh -c 'echo $SLURM_PROCID ${CUDA_INJECTION64_PATH##*/}' 2>$task.err & done | sort; "
      "wc -l ?.err");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("0 libcommroof-recorder.so\n1 libcommroof-recorder.so\n2 libc"),
                                 HasSubstr("1 0.err"), HasSubstr("0 1.err"), HasSubstr("0 2.err")));
}

TEST_F(ProfileCommand, ACopyThatStartsLateJoinsTheRunningOnesAndDeletesNothing) {
  const Outcome outcome = shell(
      "commroof profile -o prof -- sh -c 'touch prof/a.commroof; until [ -e go ]; do sleep 0.02; done' & "
      "until [ -e prof/a.commroof ]; do sleep 0.02; done; commroof profile -o prof -- echo joined; "
      "commroof profile -o prof --overwrite -- ls prof; touch go; wait; commroof profile -o prof -- echo "
      "again");
  EXPECT_EQ(outcome.out, "joined\na.commroof\n");
  EXPECT_THAT(outcome.err, HasSubstr("already holds a profile"));
}

class ProfileAcrossHosts : public WithHosts {};

TEST_F(ProfileAcrossHosts, OpenMpiPassesTheVariablesToOtherHosts) {
  const Outcome outcome = on_hosts(2,
                                   "commroof profile -o prof -- mpirun -H n1,n2 -np 2 sh -c 'echo "
                                   "$(hostname) ${NCCL_PROFILER_PLUGIN##*/}' | sort");
  EXPECT_EQ(outcome.out, "n1 libcommroof-recorder.so\nn2 libcommroof-recorder.so\n") << outcome.err;
}

}  // namespace
}  // namespace commroof::test
