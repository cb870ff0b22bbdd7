#include "result/result_json.hpp"
#include "support/process.hpp"
#include "system/host_state.hpp"

namespace commroof::test {
namespace {

class OwnKernel : public InFolder {
 protected:
  void SetUp() override {
    if (!system::has_nvidia_gpu()) GTEST_SKIP() << "no NVIDIA GPU";
  }
};

TEST_F(OwnKernel, BenchVerifiesEveryAlgorithmWithThreadsOrOneThreadForAll) {
  for (const char* flags : {"-t 3", "-g 2 -t 2 -G 2", "-t 8 -u 1"}) {
    const Outcome outcome =
        shell(fmt::format("commroof bench all_reduce --backend kernel --share-gpu -T 10 -d "
                          "float,half,bfloat16 --sizes 6,14K,100000,5M --kernel-crossovers 32K,1M --json {}",
                          flags));
    ASSERT_EQ(outcome.code, 0) << flags << outcome.err;
    const Result result = result_from_json(outcome.out);
    ASSERT_EQ(result.runs.size(), 3U);
    Strings choices;
    for (const Point& point : result.runs[2].points) {
      EXPECT_EQ(point.wrong, 0U);
      add_unique(choices, describe_choice(point.choice));
    }
    EXPECT_EQ(join(choices, ", "), contains(flags, "-u") ? "ONE_SHOT LL, TWO_SHOT LL"
                                                         : "ONE_SHOT LL, TWO_SHOT LL, TWO_SHOT DIRECT");
  }
}

TEST_F(OwnKernel, BenchVerifiesTheFusedKernelAndItsTableSaysSo) {
  for (const char* flags : {"-t 2", "-t 3 -G 2", "-g 2 -t 4"}) {
    const Outcome outcome =
        shell(fmt::format("commroof bench all_reduce --backend kernel --share-gpu -T 10 -d half,bfloat16 "
                          "--rmsnorm 2880 --sizes 1K,14K,1M,20M "
                          "-n 3 {} >table.log && commroof import table.log --json",
                          flags));
    ASSERT_EQ(outcome.code, 0) << flags << outcome.err << read("table.log");
    const commroof::Run run = result_from_json(outcome.out).runs.at(1);
    EXPECT_EQ(label_value(run, kEpilogueLabel), "rmsnorm:2880");
    EXPECT_EQ(run.points.at(2).bytes, 2U * 2 * 2880);
    for (const Point& point : run.points) EXPECT_EQ(point.wrong, 0U);
  }
}

TEST_F(OwnKernel, GroupsOfProcessesWithThreadsSetUpInStep) {
  const Outcome outcome = shell(
      "mkdir meet; for rank in 2 1 0; do COMMROOF_RANK=$rank COMMROOF_SIZE=3 commroof bench all_reduce "
      "--backend kernel --share-gpu -T 20 -t 2 --split 'MOD 2' --sizes 1K,2M -n 2 --rendezvous meet & done; "
      "wait $!");
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("Out of bounds values : 0 OK"));
}

TEST_F(OwnKernel, ALargeMessageOutsideOfRegisteredBuffersTakesSeveralLaunches) {
  const Outcome outcome =
      shell("commroof bench all_reduce --backend kernel --share-gpu -T 20 -t 2 -u 1 --sizes 1100M -n 1 -w 0");
  EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("Out of bounds values : 0 OK"));
}

TEST_F(OwnKernel, RunNeedsNoNcclAndNamesTheAlgorithms) {
  const Outcome outcome = shell("commroof run --backend kernel --quick --max-bytes 32M --timeout 15 -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const Result result = result_in("out");
  ASSERT_EQ(result.runs.size(), 2U);
  EXPECT_EQ(family_of(result.runs[1].library), LibraryFamily::own_kernel);
  EXPECT_EQ(result.runs[1].points.front().choice.algorithm, "ONE_SHOT");
  EXPECT_EQ(result.runs[1].points.back().choice.protocol, "DIRECT");
}

TEST_F(OwnKernel, RandomCallsWithRandomDelaysAreRightAcrossTheWrap) {
  for (const char* arguments : {"threads 2 20000", "threads 5 20000", "processes 2 100", "one-grid 3 100"}) {
    const Outcome outcome = shell(fmt::format("timeout 60 {} {}", built("commroof-stress"), arguments));
    EXPECT_EQ(outcome.code, 0) << arguments << outcome.out << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr(" of them fused, 0 wrong elements"));
  }
}

TEST_F(OwnKernel, TheExampleSums) {
  const Outcome outcome = shell("CUDA_VISIBLE_DEVICES=0 timeout 60 " + built("all_reduce_example"));
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("rank 1 on GPU 0: the sum of 1 to 2 is 3\n"));
}

}  // namespace
}  // namespace commroof::test
