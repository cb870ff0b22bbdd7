#include "gpu/on_gpu.hpp"
#include "result/result_json.hpp"
#include "util/json.hpp"

namespace commroof::test {
namespace {

TEST_F(OnSharedGpu, AStudyFindsLlSlowerAndNvlsUnsupported) {
  write("s.toml",
        "sizes = '256M'\nrepeats = 3\nranks = 2\n[[arm]]\nname = 'Simple'\nenv = {NCCL_PROTO = 'Simple'}\n"
        "[[arm]]\nname = 'LL'\nenv = {NCCL_PROTO = 'LL'}\n[[arm]]\nname = 'NVLS'\nenv = {NCCL_ALGO = "
        "'NVLS'}\n");
  const Outcome outcome = commroof("study s.toml --devices 0 -o out");
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("arm-unsupported"), Not(HasSubstr("arm-ineffective"))));
  EXPECT_EQ(result_in("out").study.value().arms.at(2).status, ArmState::Status::unsupported);
  const Outcome compared = shell("commroof compare out --arm-a Simple --arm-b LL --json");
  EXPECT_EQ(nlohmann::json::parse(compared.out).at("verdict"), "slower");
}

TEST_F(OnSharedGpu, AStudyForcesLl128OnlyWhereNcclWouldUseIt) {
  write("s.toml",
        "sizes = '1M'\nrepeats = 1\nranks = 2\n[[arm]]\nname = 'LL128'\nenv = {NCCL_PROTO = 'LL128'}\n");
  ASSERT_EQ(commroof("study s.toml --devices 0 -o threads").code, 0);
  EXPECT_EQ(result_in("threads").study.value().arms.at(0).status, ArmState::Status::measured);
  if (!find_on_path("mpirun")) return;
  // These processes talk through sockets.
  const Outcome outcome = commroof("study s.toml --devices 0 --launcher mpirun -o sockets");
  const ArmState arm = result_in("sockets").study.value().arms.at(0);
  EXPECT_EQ(arm.status, ArmState::Status::unsupported);
  EXPECT_THAT(arm.remark, AllOf(HasSubstr("NCCL"), HasSubstr("LL128"))) << outcome.out << outcome.err;
}

TEST_F(OnSharedGpu, AReplayVerifiesATokensChainEagerAndAsOneGraph) {
  const Outcome outcome =
      commroof("decode --model llama-3.1-70b --tp 2 --batch 1,3 --replay --devices 0 -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(lowercase(outcome.out), HasSubstr("replay"));
  const Result result = result_in("out");
  expect_verified(result, 4);
  EXPECT_EQ(result.runs.at(3).medium, Medium::shared_gpu);
  EXPECT_EQ(result.runs.at(3).launch, Launch::graph);
  EXPECT_EQ(result.runs.at(3).points.at(1).bytes, 48 * kKiB);
  EXPECT_EQ(result.runs.at(3).points.at(1).operations_per_sample, 160);
}

TEST_F(OnSharedGpu, AStudyVerifiesBothWaysToAnRmsNormAndDecodeComparesThem) {
  write("s.toml",
        "sizes = '8K-64K'\ndatatype = 'bfloat16'\nrepeats = 1\nranks = 2\nlaunch = 'graph'\n"
        "[[arm]]\nname = 'separate'\nrmsnorm = 4096\n[[arm]]\nname = 'plain'\n"
        "[[arm]]\nname = 'fused'\nbackend = 'kernel'\nrmsnorm = 4096\n");
  const Outcome outcome = commroof("study s.toml --devices 0 -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  expect_verified(result_in("out"), 3);
  const Outcome decoded = shell("commroof decode --model llama-3.1-8b --tp 2 --batch 1 --from out --json");
  const auto fusion = nlohmann::json::parse(decoded.out).at("rows").at(0).at("fusion");
  EXPECT_EQ(fusion.at("basis"), "measured");
  EXPECT_TRUE(fusion.at("norm_us").is_number()) << fusion;
}

}  // namespace
}  // namespace commroof::test
