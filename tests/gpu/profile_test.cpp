#include <algorithm>

#include "gpu/on_gpu.hpp"
#include "util/json.hpp"

namespace commroof::test {
namespace {

TEST_F(OnGpu, ProfileGetsTheSizesOfEagerAndCapturedCollectives) {
  for (const Launch launch : {Launch::eager, Launch::graph}) {
    const Outcome outcome = shell(fmt::format(
        "rm -rf meet prof; mkdir meet; commroof profile -o prof --json -- sh -c 'for rank in 1 0; do "
        "COMMROOF_RANK=$rank COMMROOF_SIZE=2 \"$@\" >&2 & done; wait' sh commroof bench all_gather "
        "--share-gpu "
        "--sizes 1M -n 20 -G {} -T 15 --rendezvous meet --nccl-lib {}",
        launch == Launch::graph ? 8 : 0, library()));
    ASSERT_EQ(outcome.code, 0) << outcome.err;
    if (contains(unwrapped(outcome.err), "could not use CUPTI")) GTEST_SKIP() << "no CUPTI";
    const Json transfers = Json::parse(outcome.out).at("jobs").at(0).at("transfers");
    const auto is_ours = [&](const Json& call) {
      return call["collective"] == "all_gather" && call["bytes"] == kMiB &&
             call["launch"] == name_of(launch) && call["traced_ranks"] == 2 && call["transfer_us"] > 0;
    };
    EXPECT_TRUE(std::ranges::any_of(transfers, is_ours)) << transfers.dump() << outcome.err;
  }
}

}  // namespace
}  // namespace commroof::test
