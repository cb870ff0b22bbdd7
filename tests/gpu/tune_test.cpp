#include "gpu/on_gpu.hpp"
#include "result/result_json.hpp"

namespace commroof::test {
namespace {

TEST_F(OnSharedGpu, TuneFindsAGainUnderGraphsThatItsFilesCarryIntoAnotherProcess) {
  const Outcome outcome =
      commroof("tune --model llama-3.1-70b --tp 4 --batch 1,16 --devices 0 --only rules --budget 30s -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const TuneRecord record = result_in("out").tune.value();
  ASSERT_EQ(record.rules_took_effect, true) << outcome.out;
  EXPECT_THAT(outcome.out, HasSubstr("tokens/s"));
  const TuneRule& rule = record.rules.front();
  const Outcome applied = commroof(
      fmt::format("bench all_reduce -t 4 --share-gpu --attribute --json --sizes {}", rule.to_bytes / 16 * 16),
      ". out/nccl.env;");
  const Choice choice = result_from_json(applied.out).runs.at(0).points.at(0).choice;
  EXPECT_EQ(lowercase(describe_choice(choice)),
            fmt::format("{} {}", name_of(rule.algorithm), name_of(rule.protocol)));
}

TEST_F(OnGpu, ThePluginChangesTheLoggedAlgorithmOfOneSizeAlone) {
  write("rules", "commroof-rules 1\nall_reduce 2 2 4096 4096 tree simple 1\n");
  const Outcome outcome = shell(
      fmt::format("mkdir meet; export NCCL_TUNER_PLUGIN={} NCCL_TUNER_CONFIG_FILE=rules COMMROOF_SIZE=2; for "
                  "rank in 1 0; do COMMROOF_RANK=$rank commroof bench all_reduce --share-gpu --sizes 2K,4K "
                  "--attribute --json -T 20 --rendezvous meet --nccl-lib {} & done; wait $!",
                  built("libnccl-tuner-commroof.so"), library()));
  const std::vector<Point> points = result_from_json(outcome.out).runs.at(0).points;
  EXPECT_EQ(points.front().choice.protocol, "LL");
  EXPECT_EQ(describe_choice(points.back().choice), "TREE SIMPLE");
}

}  // namespace
}  // namespace commroof::test
