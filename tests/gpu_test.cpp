// Real NCCL on a real GPU, through the real binary. COMMROOF_TEST_NCCL names the library to test.

#include <algorithm>

#include "core/environment.hpp"
#include "core/record.hpp"
#include "core/result_json.hpp"
#include "support/process.hpp"
#include "system/host_state.hpp"

namespace commroof::test {
namespace {

class OnGpu : public InFolder {
 protected:
  void SetUp() override {
    if (!system::has_nvidia_gpu()) GTEST_SKIP() << "no NVIDIA GPU";
    static const Outcome probe = [&] {
      const auto named = environment_value("COMMROOF_TEST_NCCL");
      return shell("commroof probe" + (named ? " --nccl-lib " + shell_command({real_path(*named)}) : ""));
    }();
    ASSERT_EQ(probe.code, 0) << probe.err;
    inventory_ = std::get<Inventory>(decode_record(probe.out).value());
  }

  [[nodiscard]] const Inventory& inventory() const { return inventory_; }
  [[nodiscard]] std::string library() const { return shell_command({inventory_.library.path.value()}); }
  Outcome commroof(const std::string& arguments, const std::string& variables = "") {
    return shell(textf("{} commroof {} --timeout 15 --nccl-lib {}", variables, arguments, library()));
  }

 private:
  Inventory inventory_;
};

class OnSharedGpu : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (!IsSkipped() && !inventory().ranks_can_share_gpu) GTEST_SKIP() << "needs NCCL 2.30.3 or later";
  }
};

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
      shell(textf("STAND_IN_REAL_NCCL={} commroof run --ranks 2 --quick --max-bytes 64K --timeout 15 "
                  "--nccl-lib {} -o out",
                  library(), built("stand_ins/libnccl_stand_in.so")));
  EXPECT_EQ(outcome.code, 1) << outcome.err;
  EXPECT_THAT(unwrapped(outcome.out), HasSubstr("left 0 on rank 1 at index 1234"));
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
  EXPECT_THAT(outcome.err, HasSubstr("--devices names GPU 1, but CUDA shows 1 GPU"));
}

TEST_F(OnSharedGpu, ASweepThatCannotFitIsCutAndSaysSo) {
  const Outcome outcome = commroof("bench all_gather -t 2 --share-gpu -b 1M -e 1024G -f 1024 -n 1 --json");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Result result = result_from_json(outcome.out);
  EXPECT_THAT(result.notes.at(0).text, HasSubstr("not 1 TiB"));
  EXPECT_EQ(result.runs.at(0).medium, Medium::shared_gpu);
}

TEST_F(OnSharedGpu, ASettingThatWouldDeadlockIsRefused) {
  const Outcome outcome = commroof("bench all_reduce -t 8 --share-gpu", "NCCL_MAX_CTAS=64");
  EXPECT_EQ(outcome.code, 3);
  EXPECT_THAT(outcome.err, HasSubstr("NCCL_MAX_CTAS=64 would deadlock 8 ranks"));
}

}  // namespace
}  // namespace commroof::test
