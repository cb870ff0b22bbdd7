#include "readers/nccl_selection.hpp"
#include "support/process.hpp"

namespace commroof::test {
namespace {

using readers::parse_selection;

TEST(Selections, AreReadInTheFormOfEveryVersion) {
  EXPECT_EQ(parse_selection("4096 Bytes -> Algo 0 proto 1 time 12.5")->choice, (Choice{"TREE", "LL128"}));
  EXPECT_FALSE(parse_selection("AllGather: 4096 Bytes -> Algo 1 proto 2 time 12.5")->bytes_are_per_rank);

  const auto named =
      parse_selection("AllGather: 1024 Bytes -> Algo RING proto SIMPLE channel{Lo..Hi}={2..25}").value();
  EXPECT_EQ(named.collective, Collective::all_gather);
  EXPECT_EQ(named.choice, (Choice{"RING", "SIMPLE", 24}));
  EXPECT_TRUE(named.bytes_are_per_rank);

  EXPECT_EQ(
      parse_selection("AllReduce [Symmetric]: 64 Bytes -> Kernel AllReduce_AGxLL_R nchannels 1 nthreads 512")
          ->choice,
      (Choice{"AllReduce_AGxLL_R", std::nullopt, 1}));
  EXPECT_EQ(parse_selection("AllGather [Copy Engine]: 64 Bytes -> cudaMemcpy")->choice.algorithm,
            "Copy Engine");
}

TEST(Selections, ACutLineIsNotMistakenForAnotherProtocol) {
  EXPECT_FALSE(parse_selection("AllReduce: 64 Bytes -> Algo RING proto LL").has_value());
  EXPECT_EQ(
      parse_selection("AllReduce: 64 Bytes -> Algo RING proto LL128 channel{Lo..Hi}={0..2")->choice.channels,
      std::nullopt);
}

}  // namespace
}  // namespace commroof::test
