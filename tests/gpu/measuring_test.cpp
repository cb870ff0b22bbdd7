// `run` and `bench` with real NCCL on a real GPU, through the real binary.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "gpu/on_gpu.hpp"
#include "result/result_json.hpp"
#include "util/environment.hpp"

namespace commroof::test {
namespace {

TEST_F(OnGpu, RunVerifiesAndAttributesEveryPointEagerAndUnderGraphs) {
  const Outcome outcome =
      commroof("run --quick --max-bytes 32M -o out", "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=ALL");
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const Result result = result_in("out");
  ASSERT_EQ(result.runs.size(), 6U);
  EXPECT_EQ(result.runs[3].launch, Launch::graph);
  for (const commroof::Run& run : result.runs) {
    EXPECT_FALSE(run.transports.empty() && inventory().gpus.size() == 1);
    EXPECT_EQ(run.medium == Medium::gpus, inventory().gpus.size() > 1);
    EXPECT_TRUE(
        std::ranges::any_of(result.hosts[0].before.gpus, [&](const Gpu& gpu) { return uses_gpu(run, gpu); }));
    for (const Point& point : run.points) {
      EXPECT_EQ(point.wrong, 0U);
      EXPECT_TRUE(point.choice.algorithm && point.choice.protocol) << point.bytes;
    }
  }
  EXPECT_THAT(read("out/logs/attribution.log"), HasSubstr("Bytes -> Algo"));
  EXPECT_THAT(read("out/logs/eager.log"), Not(HasSubstr("NCCL INFO")));
  EXPECT_THAT(survivors(), IsEmpty());
}

TEST_F(OnGpu, OneCorruptElementFailsTheRunAndIsNamed) {
  const Outcome outcome =
      shell(fmt::format("STAND_IN_FAULT=corrupt STAND_IN_REAL_NCCL={} commroof run --ranks 2 --quick "
                        "--max-bytes 64K --timeout 15 --nccl-lib {} -o out",
                        library(), built("stand_ins/libnccl_stand_in.so")));
  EXPECT_EQ(outcome.code, 1) << outcome.err;
  EXPECT_THAT(unwrapped(outcome.out),
              AllOf(HasSubstr("wrong-results"), HasSubstr("rank 1"), HasSubstr("1234")));
  for (const commroof::Run& run : result_in("out").runs) {
    for (const Point& point : run.points) {
      const bool corrupted = run.collective == Collective::all_reduce && point.bytes == 32 * kKiB;
      EXPECT_EQ(point.wrong, corrupted ? 1U : 0U) << name_of(run.launch) << " " << point.bytes;
    }
  }
}

TEST_F(OnGpu, ADeviceThatIsNotVisibleIsRefused) {
  const Outcome outcome = commroof("run --devices 1", "CUDA_VISIBLE_DEVICES=" + inventory().gpus[0].uuid);
  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("--devices"), HasSubstr("GPU 1"), HasSubstr("1 GPU")));
}

TEST_F(OnSharedGpu, ASweepThatCannotFitIsCutAndSaysSo) {
  const Outcome outcome = commroof("bench all_gather -t 2 --share-gpu -b 1M -e 1024G -f 1024 -n 1 --json");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Result result = result_from_json(outcome.out);
  EXPECT_EQ(result.notes.at(0).id, "sweep-limited");
  EXPECT_THAT(result.notes.at(0).text, HasSubstr("1 TiB"));
  EXPECT_EQ(result.runs.at(0).medium, Medium::shared_gpu);
}

TEST_F(OnSharedGpu, ASettingThatWouldDeadlockIsRefused) {
  const Outcome outcome = commroof("bench all_reduce -t 8 --share-gpu", "NCCL_MAX_CTAS=64");
  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("NCCL_MAX_CTAS=64"), HasSubstr("8 ranks")));
}

class UnderMps : public OnSharedGpu {
 protected:
  void SetUp() override {
    OnSharedGpu::SetUp();
    if (!IsSkipped() && !find_on_path("nvidia-cuda-mps-control")) GTEST_SKIP() << "needs MPS";
  }

  /// The daemon is private to the command, and each of four ranks gets a quarter of the GPU.
  Outcome under_mps(const std::string& command) {
    return shell(
        fmt::format("mkdir mps && export CUDA_MPS_PIPE_DIRECTORY=$PWD/mps CUDA_MPS_LOG_DIRECTORY=$PWD/mps "
                    "CUDA_VISIBLE_DEVICES={} && nvidia-cuda-mps-control -d || exit 77\n"
                    "trap 'echo quit | timeout 20 nvidia-cuda-mps-control >&2' EXIT\n"
                    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25 {} --timeout 15 --nccl-lib {}",
                    inventory().gpus.at(0).uuid, command, library()));
  }
};

TEST_F(UnderMps, RunStartsAProcessForEachRankAndTheyTalkThroughTheGpu) {
  const Outcome outcome = under_mps("NCCL_MAX_CTAS=8 commroof run --quick --max-bytes 64K -o out");
  if (outcome.code == 77) GTEST_SKIP() << "the MPS daemon does not start: " << outcome.err;
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const Result result = result_in("out");
  expect_verified(result, 6);
  const commroof::Run& run = result.runs.at(3);
  EXPECT_EQ(run.medium, Medium::shared_gpu);
  EXPECT_EQ(run.nodes, 1);
  EXPECT_NE(run.devices.at(0).pid, run.devices.at(3).pid);
  EXPECT_EQ(find_setting(run, "NCCL_HOSTID"), nullptr);
  EXPECT_LT(run.points.at(0).time_us, 100);
}

class VerifiesOnGpu : public OnSharedGpu,
                      public ::testing::WithParamInterface<std::pair<const char*, std::size_t>> {};

TEST_P(VerifiesOnGpu, EveryCollective) {
  const Outcome outcome =
      commroof(fmt::format("bench {} --share-gpu --json -n 2 {}", kEveryCollective, GetParam().first));
  ASSERT_EQ(outcome.code, 0) << outcome.err.substr(0, 2000);
  expect_verified(result_from_json(outcome.out), GetParam().second);
}

// Three collectives reduce, in 12 types with 6 operators; four have a root.
INSTANTIATE_TEST_SUITE_P(
    Ways, VerifiesOnGpu,
    ::testing::Values(std::pair{"-t 2 -d all -o all -r -1 -b 1000 -e 16M -f 128", (4 * 72) + (10 * 12)},
                      std::pair{"-t 4 -d all -o all -r 3 -b 1000 -e 16M -f 128", (3 * 72) + (7 * 12)},
                      std::pair{"-t 3 -d all -o all -r 1 -b 27 -e 16M -f 83 --exact-sizes -u 1",
                                (3 * 72) + (7 * 12)},
                      std::pair{"-t 2 -d int8 -b 4500M -e 4500M -n 1", 10},
                      std::pair{"-t 4 -G 2 -I 1 -d bfloat16 -o mulsum -b 1K -e 16M -f 128", 10},
                      std::pair{"-g 4 -m 3 -b 1K -e 16M -f 128", 10},
                      std::pair{"-t 2 -g 2 -p 1 -G 1 -R 1 -b 1K -e 16M -f 128", 10},
                      std::pair{"-t 4 -R 2 -z 3 -I 1 -b 1K -e 16M -f 128", 10}));

TEST_F(OnSharedGpu, SendsAndReceivesStandInForMissingCalls) {
  const Outcome outcome =
      through_stand_in("bench alltoall,gather,scatter -t 3 --share-gpu -T 15 -r -1 -b 1K -e 4M -f 64 --json");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  expect_verified(result_from_json(outcome.out), 7);
}

TEST_F(OnSharedGpu, SingleOperationsAreTimedEagerAndUnderGraphs) {
  const Outcome outcome = commroof(
      "bench all_reduce -t 2 --share-gpu -b 16K -e 16K --adaptive --launch eager,graph --tails --json");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Result result = result_from_json(outcome.out);
  ASSERT_EQ(result.runs.size(), 2U);
  for (const commroof::Run& run : result.runs) {
    const Tails tails = run.points.at(0).single.value();
    EXPECT_TRUE(tails.samples == 1000 && 0 < tails.p50_us && tails.p50_us <= tails.p99_us &&
                tails.p99_us <= tails.max_us);
    EXPECT_GT(run.points.at(0).enqueue_us, 0);
  }
}

TEST_F(OnSharedGpu, ARankThatStartsLateIsNamed) {
  const Outcome outcome =
      through_stand_in("bench all_reduce -t 4 --share-gpu -T 15 -b 32K -e 32K --per-rank", "slow");
  EXPECT_THAT(unwrapped(outcome.err),
              AllOf(HasSubstr("straggler"), ::testing::ContainsRegex("[Rr]ank 1 on ")))
      << outcome.out;
}

TEST_F(OnSharedGpu, AHangOrAnErrorNamesTheRankAndTheOperation) {
  for (const char* fault : {"hang", "error"}) {
    const Outcome outcome =
        through_stand_in("bench all_reduce -t 4 --share-gpu -T 3 -b 8K -e 32K -f 2 --adaptive --json", fault);
    EXPECT_EQ(outcome.code, 3);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("error: rank 1 on "), HasSubstr("all_reduce of 32 KiB")));
    const Result result = result_from_json(outcome.out);
    EXPECT_EQ(result.runs.at(0).points.size(), 4U);
    EXPECT_EQ(name_of(result.failures.at(0).kind),
              fault == std::string_view("hang") ? "hung" : "library_error");
  }
  EXPECT_THAT(survivors(), IsEmpty());
}

TEST_F(OnSharedGpu, RunAndBenchExplainTheirOwnFailures) {
  const Outcome bench =
      commroof("bench all_reduce -t 2 --share-gpu -e 1K -b 1K --env NCCL_SOCKET_IFNAME=nosuch0");
  EXPECT_EQ(bench.code, 3);
  EXPECT_THAT(bench.err, HasSubstr("[socket-interface]"));
  const Outcome run = commroof("run --quick --ranks 2 -o out", "NCCL_NET=nosuch");
  EXPECT_EQ(run.code, 3);
  EXPECT_THAT(run.out + run.err, HasSubstr("[net-plugin-missing]"));
}

TEST_F(OnSharedGpu, AQueueThatOutlastsTheTimeoutIsNoHang) {
  for (const char* flags : {"-n 500", "-n 500 -G 1", "-n 10 -G 50"}) {
    const Outcome outcome =
        shell(fmt::format("NCCL_MAX_CTAS=1 commroof bench all_reduce -t 2 --share-gpu -b 512M -e 512M -c 0 "
                          "-T 3 --placement in_place --json --nccl-lib {} {}",
                          library(), flags));
    ASSERT_EQ(outcome.code, 0) << flags << outcome.err;
    EXPECT_GT(result_from_json(outcome.out).runs.at(0).points.at(0).time_us * 500, 3e6) << flags;
  }
}

TEST_F(OnSharedGpu, RanksLineUpUnderAnAlgorithmThatAllReduceLacks) {
  const Outcome outcome = commroof("bench all_gather -t 3 --share-gpu -b 48K -e 48K --per-rank --json",
                                   "NCCL_ALGO='allreduce:pat;allgather:ring'");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_EQ(result_from_json(outcome.out).runs.at(0).rank_times.size(), 3U);
}

TEST_F(OnGpu, GroupsThatMeetInAFolderShareABarrierAndCountTheirOwnNodes) {
  const Outcome outcome =
      shell(fmt::format("mkdir meet; for rank in 3 2 1 0; do COMMROOF_RANK=$rank COMMROOF_SIZE=4 commroof "
                        "bench all_reduce --share-gpu --split 'MOD 2' --sizes 1K -n 2 --per-rank "
                        "--count-nodes --records -T 30 --rendezvous meet --nccl-lib {} & done; wait $!",
                        library()));
  ASSERT_EQ(outcome.code, 0) << outcome.err.substr(0, 4000);
  EXPECT_THAT(outcome.err, HasSubstr("nRanks 4 nNodes 4"));
  std::vector<int> nodes;
  for (const Record& record : records_in(outcome.out)) {
    if (const auto* counts = std::get_if<NodeCounts>(&record)) nodes = counts->by_rank;
  }
  EXPECT_THAT(nodes, ElementsAre(2, 2, 2, 2));
}

class TwoNodesOnGpu : public OnGpu,
                      public ::testing::WithParamInterface<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (!IsSkipped() && lacks_program(GetParam().first)) GTEST_SKIP() << "not on the PATH";
  }
};

TEST_P(TwoNodesOnGpu, BenchRunsDirectlyAndPrintsOneTable) {
  const Outcome outcome =
      shell(fmt::format("{} {} \"$(command -v commroof)\" bench all_reduce --share-gpu -T 30 -n 2 -b 1K -e "
                        "1M -f 32 --nccl-lib {} "
                        ">table && commroof import table --json",
                        GetParam().first, GetParam().second, library()));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Result result = result_from_json(outcome.out);
  expect_verified(result, 1);
  EXPECT_EQ(result.runs.at(0).ranks, 2);
}

TEST_P(TwoNodesOnGpu, CheckFindsTheSocketsInOurOwnRun) {
  const Outcome outcome = shell(fmt::format(
      "commroof run --launcher {} --devices 0 --max-bytes 64K --timeout 30 --nccl-lib {} -o out >summary && "
      "commroof check out/result.json",
      GetParam().first, library()));
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  EXPECT_THAT(unwrapped(outcome.out), AllOf(HasSubstr("socket-fallback"), HasSubstr("NET/Socket")));
  expect_verified(result_in("out"), 6);
  EXPECT_EQ(result_in("out").runs.at(0).nodes, 2);
  EXPECT_THAT(survivors(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(
    Launchers, TwoNodesOnGpu,
    ::testing::Values(std::pair{"mpirun", "-np 2"},
                      std::pair{"torchrun",
                                "--standalone --local-addr 127.0.0.1 --nproc-per-node 2 --no-python"}));

}  // namespace
}  // namespace commroof::test
