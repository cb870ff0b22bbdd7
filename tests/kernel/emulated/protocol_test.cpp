// The all-reduce's device code, on emulated GPUs.

#include "kernel/emulated/plain_call.hpp"

namespace commroof::test {
namespace {

TEST(EmulatedAllReduce, AnyCallsAcrossTheWrapGiveTheSameRightBitsOnEveryRank) {
  for (unsigned seed = 0; seed < 21; ++seed) {
    std::mt19937 random(seed);
    const int ranks = 2 + static_cast<int>(seed % 7);
    EmulatedRanks world(ranks, ~static_cast<std::uint32_t>(random() % 4), 100 * kSecond, seed);
    std::deque<EmulatedCall> calls;
    for (int i = 0; i < 8; ++i) {
      const Scheme scheme = random_scheme(random, ranks, 4);
      const std::size_t largest = scheme == Scheme::one_shot ? 600 : 600U * static_cast<unsigned>(ranks);
      const std::size_t count =
          1 + (random() % ((scheme == Scheme::direct ? 8 * largest : largest) >> (random() % 3 * 3)));
      const EmulatedCall& call =
          calls.emplace_back(ranks, scheme, static_cast<Element>(random() % 3), count, random);
      const auto blocks = static_cast<unsigned>(1 + (random() % 2));
      for (std::size_t rank = 0; rank < world.comms.size(); ++rank)
        world.launches[rank].push_back(call.launch(world.comms[rank], blocks));
    }
    world.run();
    for (std::size_t rank = 0; rank < world.comms.size(); ++rank) {
      ASSERT_EQ(world.failures[rank], 0U) << "seed " << seed;
      for (const EmulatedCall& call : calls)
        ASSERT_TRUE(call.is_right_on(rank)) << "seed " << seed << ", rank " << rank;
    }
  }
}

TEST(EmulatedAllReduce, AMissingPeerIsNamedAtTheDeadlineAndLaterCallsDoNotWait) {
  for (const Scheme scheme : {Scheme::one_shot, Scheme::two_shot, Scheme::direct}) {
    std::mt19937 random(1);
    constexpr std::int64_t kDeadline = kSecond / 4;
    EmulatedRanks world(3, 0, kDeadline);
    const EmulatedCall call(3, scheme, Element::float32, 16, random);
    for (const std::size_t rank : {0U, 2U})
      world.launches[rank].assign(10, call.launch(world.comms[rank], 1));
    world.run();
    EXPECT_EQ(world.failures[0], failure_of(detail::kPeerIsMissing, 1));
    EXPECT_EQ(world.failures[2], failure_of(detail::kPeerIsMissing, 1));
    EXPECT_TRUE(call.is_all_nan_on(0));
    EXPECT_GE(world.gpus.now_ns(), kDeadline);
    EXPECT_LT(world.gpus.now_ns(), 2 * kDeadline);
  }
}

TEST(EmulatedAllReduce, APeerThatComesAfterTheDeadlineNeverTakesALaterCallsData) {
  std::mt19937 random(1);
  EmulatedRanks world(2, 0, kSecond / 10);
  const EmulatedCall first(2, Scheme::one_shot, Element::float32, 64, random);
  const EmulatedCall second(2, Scheme::one_shot, Element::float32, 64, random);
  for (std::size_t rank = 0; rank < 2; ++rank)
    world.launches[rank] = {first.launch(world.comms[rank]), second.launch(world.comms[rank])};
  world.launches[1].front().not_before_ns = kSecond;
  world.run();
  EXPECT_EQ(world.failures[1], failure_of(detail::kPeerIsMissing, 0));
  for (std::size_t at = 0; at < first.bytes; at += sizeof(float)) {
    if (std::isnan(first.expected(at))) continue;
    EXPECT_EQ(widened(Element::float32, first.of[1].output + at), first.expected(at));
  }
}

TEST(EmulatedAllReduce, CallsThatDifferFailLongBeforeTheDeadlineAndGiveNan) {
  for (const Scheme scheme : detail::kSchemes) {
    std::mt19937 random(1);
    EmulatedRanks world(2, 0, 100 * kSecond);
    const std::array calls{EmulatedCall(2, scheme, Element::float32, 64, random),
                           EmulatedCall(2, scheme, Element::float32, 65, random)};
    for (std::size_t rank = 0; rank < 2; ++rank)
      world.launches[rank] = {calls[rank].launch(world.comms[rank], 1)};
    world.run();
    EXPECT_LT(world.gpus.now_ns(), kSecond);
    for (std::size_t rank = 0; rank < 2; ++rank) {
      EXPECT_EQ(world.failures[rank], failure_of(detail::kPeerDisagrees, 1 - static_cast<int>(rank)));
      EXPECT_TRUE(calls[rank].is_all_nan_on(rank));
      const auto& of_peer = calls[rank].of[1 - rank];
      EXPECT_EQ(of_peer.memory, of_peer.original);
    }
  }
}

}  // namespace
}  // namespace commroof::test
