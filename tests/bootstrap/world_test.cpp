// How processes find each other under each launcher. The variables are as srun(1) and sbatch(1) of
// Slurm 22.05 and torchrun's manual list them.

#include <map>
#include <set>
#include <thread>

#include "bootstrap/file_store_group.hpp"
#include "bootstrap/split.hpp"
#include "bootstrap/threads.hpp"
#include "protocol/record.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "util/environment.hpp"

namespace commroof::test {
namespace {

constexpr const char* kSrunTask =
    "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=16 SLURM_STEP_NUM_TASKS=3 SLURM_PROCID=$i SLURM_LOCALID=$i "
    "SLURM_STEP_NUM_NODES=";
constexpr const char* kTorchrunWorker =
    "TORCHELASTIC_RUN_ID=none MASTER_PORT=29500 RANK=$i LOCAL_RANK=$i WORLD_SIZE=3 LOCAL_WORLD_SIZE=";

class Joining : public WithMpi {
 protected:
  /// Starts a probe for each rank `i`.
  Outcome start(const std::string& variables, const std::string& flags = "",
                const std::string& ranks = "0 1 2") {
    return shell(fmt::format(
        "mkdir -p tmp; for i in {}; do env TMPDIR=$PWD/tmp {} commroof probe --backend mpi -T 20 {} & "
        "done; wait",
        ranks, variables, flags));
  }

  static void expect_one_job_of(int processes, const Outcome& outcome) {
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(std::get<Inventory>(records_in(outcome.out).at(0)).processes, processes);
  }
};

TEST_F(Joining, OnOneHostSrunAndTorchrunNeedNoFlagAndLeaveNothingBehind) {
  expect_one_job_of(3, start(fmt::format("{}1", kSrunTask)));
  expect_one_job_of(3, start(fmt::format("{}3", kTorchrunWorker)));
  EXPECT_EQ(shell("ls -A tmp").out, "");
}

TEST_F(Joining, OnSeveralHostsTheyNeedAFolder) {
  for (const std::string& variables : {fmt::format("{}3", kSrunTask), fmt::format("{}1", kTorchrunWorker)}) {
    EXPECT_THAT(start(variables).err, AllOf(HasSubstr("--rendezvous"), HasSubstr("COMMROOF_RENDEZVOUS")));
    expect_one_job_of(3, start(variables, "--rendezvous shared"));
    expect_one_job_of(3, start(variables + " COMMROOF_RENDEZVOUS=shared"));
  }
}

TEST_F(Joining, TheInnermostLauncherCounts) {
  expect_one_job_of(
      3, start(fmt::format("{}3 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2", kTorchrunWorker)));
}

TEST_F(Joining, ABatchScriptAnInteractiveShellAndAPodAreOneProcess) {
  for (const char* variables :
       {"SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=16",
        "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=16",
        "RANK=1 WORLD_SIZE=2"}) {
    expect_one_job_of(1, start(variables, "", "0"));
  }
}

TEST_F(Joining, AShellUnderSrunsPtyIsOneProcess) {
  const Outcome outcome = shell(fmt::format(
      "i=0; env SLURM_PTY_PORT=1 {}1 script -qc 'commroof probe --backend mpi -T 5' /dev/null", kSrunTask));
  expect_one_job_of(1, outcome);
}

TEST_F(Joining, AnEarlyRankOutlastsTheRemovalOfThePreviousCommandsFolder) {
  expect_one_job_of(
      3, shell(fmt::format(
             "mkdir tmp; export TMPDIR=$PWD/tmp; rank() {{ i=$1; env {}1 commroof probe --backend mpi -T 10; "
             "}}; rank 1 & rank 2 & "
             "until test -e tmp/.c*/1 -a -e tmp/.c*/2; do sleep 0.01; done; mv tmp/.c* gone; rank 0; wait",
             kSrunTask)));
}

/// In place of Slurm: it starts two tasks here, after one of slurmstepd's harmless errors, and loses their
/// exit codes as a site's wrapper may.
constexpr const char* kMockSrun = R"(#!/bin/bash
echo "$*" >>calls
echo "[2026-01-01T00:00:00.000] error: couldn't chdir" >&2
test -e slept || { touch slept; sleep 3.5; }
while [[ $1 == -* ]]; do shift; done
for i in 0 1; do SLURM_STEP_ID=1 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=1 SLURM_PROCID=$i "$@" & done
wait
)";

TEST_F(Joining, UnderSlurmGpusByTaskAreUnboundAndItsHarmlessErrorsEndNothing) {
  write("bin/srun", kMockSrun);
  const std::string run =
      "chmod +x bin/srun; PATH=$PWD/bin:$PATH SLURM_TRES_PER_TASK=gres/gpu:1 commroof run --launcher srun "
      "--backend mpi -o out";
  EXPECT_THAT(shell(run).err, HasSubstr("--per-node"));
  // Its tasks have no MPI, which is the first thing to go wrong.
  EXPECT_THAT(unwrapped(shell(run + " --per-node 2").out), HasSubstr("--mpi=pmix"));
  EXPECT_THAT(read("calls"), HasSubstr("--gpu-bind=none"));
}

TEST_F(Joining, AMissingRankIsNamedAndWhatTheFailedJobLeftDoesNoHarm) {
  const std::string variables = fmt::format("{}3", kTorchrunWorker);
  EXPECT_THAT(start(variables, "-T 1", "0 2").err,
              AllOf(HasSubstr("process 1 "), HasSubstr("tmp/.commroof-"), HasSubstr(" 1 s")));
  expect_one_job_of(3, start(variables));
}

TEST_F(Joining, ProcessesThatWereAskedForOtherSizesOrPassesAreRefused) {
  if (lacks_built_file("libcommroof-mpich.so")) GTEST_SKIP() << "built without MPICH";
  for (const char* other : {"--sizes 1K,16K,64K", "--sizes 1K,4K,64K --tails"}) {
    const Outcome outcome = shell(fmt::format("mpirun.mpich -np 1 {0} --sizes 1K,4K,64K : -np 1 {0} {1}",
                                              "commroof bench all_reduce --backend mpi -T 10", other));
    EXPECT_EQ(outcome.code, 2) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr("--sizes 1024,4096,65536"));
  }
}

TEST_F(Joining, AnEmptyTmpdirAndASplitMaskOfAllBitsAreAccepted) {
  expect_one_job_of(3, start(fmt::format("TMPDIR= {}3", kTorchrunWorker)));
  EXPECT_EQ(shell("NCCL_TESTS_SPLIT_MASK=0xFFFFFFFF commroof bench all_reduce --backend mpi -b 8 -e 8").code,
            0);
}

TEST_F(Joining, CopiesThatAreSeparateJobsAreRefused) {
  const Outcome alone = shell(fmt::format("i=0; env {}1 commroof bench all_reduce --backend mpi", kSrunTask));
  EXPECT_THAT(alone.err, AllOf(HasSubstr("srun"), HasSubstr("3 copies"), HasSubstr("--mpi=pmix")));
  const Outcome foreign =
      shell("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 commroof bench all_reduce --backend mpi");
  EXPECT_THAT(foreign.err, AllOf(HasSubstr("mpirun"), HasSubstr("2 copies"), HasSubstr("libmpi")));
  const Outcome unknown = shell(R"(commroof run --backend mpi --launcher "sh -c '\"\$@\"; \"\$@\"' sh")");
  EXPECT_THAT(unknown.err, AllOf(HasSubstr("2 copies"), HasSubstr("COMMROOF_RANK")));
  for (const Outcome* outcome : {&alone, &foreign, &unknown})
    EXPECT_TRUE(outcome->code == 3 && outcome->out.empty());
}

TEST_F(Joining, RunRefusesToBeOneOfManyCopies) {
  EXPECT_THAT(shell("mpirun -np 2 commroof run").err, HasSubstr("--launcher mpirun"));
}

TEST_F(Joining, MpichWorksDirectlyAndAsTheLauncher) {
  if (lacks_built_file("libcommroof-mpich.so")) GTEST_SKIP() << "built without MPICH";
  const Outcome direct =
      shell(fmt::format("mpirun.mpich -np 2 commroof bench {} --backend mpi -b 1K -e 1K --json >result.json",
                        kEveryCollective));
  ASSERT_EQ(direct.code, 0) << direct.err;
  expect_verified(result_in("."), 10);
  const Outcome outcome =
      shell("commroof run --backend mpi --launcher mpirun.mpich --quick --max-bytes 64K -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const commroof::Run run = result_in("out").runs.at(0);
  EXPECT_EQ(run.ranks, 2);
  EXPECT_EQ(run.medium, Medium::host_memory);
  EXPECT_EQ(run.library.name, "MPICH");
}

using MpiLauncher = InFolder;

TEST_F(MpiLauncher, IsKnownByItsVersionAndNotByItsPath) {
  write("hydra/mpirun", "#!/bin/sh\necho 'mpirun (Open MPI) 4.1.4'\n");
  write("site/mpirun", "#!/bin/sh\necho 'HYDRA build details:'\n");
  ASSERT_EQ(shell("chmod +x */mpirun").code, 0);
  EXPECT_FALSE(is_mpichs_launcher(path("hydra/mpirun")));
  EXPECT_TRUE(is_mpichs_launcher(path("site/mpirun")));
  EXPECT_FALSE(is_mpichs_launcher(path("missing/mpirun")));
}

TEST(Groups, ThreadsOfProcessesThatMeetInAFolderSeeEveryoneInRankOrder) {
  const TemporaryFolder folder;
  const auto process = [&](int rank) {
    bootstrap::FileStoreGroup processes(folder.path(), rank, 2, Seconds(60));
    bootstrap::run_threads(processes, 3, [](bootstrap::RankGroup& ranks, int /*thread*/) {
      for (int round = 0; round < 20; ++round) {
        ranks.barrier();
        EXPECT_THAT(bootstrap::all_gather_values(ranks, round + ranks.rank()),
                    ElementsAre(round, round + 1, round + 2, round + 3, round + 4, round + 5));
      }
    });
  };
  const std::jthread other(process, 1);
  process(0);
}

TEST(Splits, HaveTheMeaningOfNcclTests) {
  const Strings nodes{"a", "a", "a", "b", "b", "b"};
  EXPECT_THAT(bootstrap::groups_of(bootstrap::parse_split("and 0x1"), nodes), ElementsAre(0, 1, 0, 1, 0, 1));
  EXPECT_THAT(bootstrap::groups_of(bootstrap::parse_split("|0b11"), nodes), ElementsAre(3, 3, 3, 3, 7, 7));
  EXPECT_THAT(bootstrap::groups_of(bootstrap::parse_split("% 3"), nodes), ElementsAre(0, 1, 2, 0, 1, 2));
  EXPECT_THAT(bootstrap::groups_of(bootstrap::parse_split("DIV 4"), nodes), ElementsAre(0, 0, 0, 0, 1, 1));
  EXPECT_THAT(bootstrap::groups_of(bootstrap::parse_split("node"), nodes), ElementsAre(0, 0, 0, 1, 1, 1));
}

RC_GTEST_PROP(Splits, RoundsOfPairsBringEveryTwoNodesTogetherOnce, ()) {
  const int count = *rc::gen::inRange(2, 30);
  Strings nodes;
  nodes.reserve(static_cast<std::size_t>(count));
  for (int node = 0; node < count; ++node) nodes.push_back(fmt::format("n{}", node));
  std::set<Strings> met;
  for (int round = 0; round < count - 1 + (count % 2); ++round) {
    const std::vector<int> groups =
        bootstrap::groups_of(bootstrap::Split{bootstrap::Split::Kind::node_pairs, round}, nodes);
    std::map<int, Strings> members;
    for (std::size_t i = 0; i < nodes.size(); ++i) members[groups[i]].push_back(nodes[i]);
    for (const auto& [group, own] : members)
      RC_ASSERT(own.size() == 1U || (own.size() == 2U && met.insert(own).second));
  }
  RC_ASSERT(static_cast<int>(met.size()) == count * (count - 1) / 2);
}

}  // namespace
}  // namespace commroof::test
