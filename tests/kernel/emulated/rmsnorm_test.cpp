// The fused all-reduce, residual add and RMSNorm, on emulated GPUs.

#include "kernel/emulated/plain_call.hpp"
// The header above comes first, because it replaces the kernel's inline PTX.
#include <gmock/gmock.h>

#include <numeric>
#include <span>

#include "commroof/all_reduce_rmsnorm/algorithm.cuh"
#include "commroof/all_reduce_rmsnorm/host_api.hpp"

namespace commroof::test {
namespace {

using Halves = std::vector<std::uint16_t>;

/// One fused call, with every rank's buffers. Each buffer ends where its data does, for ASan.
struct FusedCall {
  struct RankBuffers {
    Halves input;
    Halves residual;
    Halves output;  ///< These two are empty for a call in place.
    Halves new_residual;

    [[nodiscard]] Halves& result() { return output.empty() ? input : output; }
    [[nodiscard]] Halves& residual_result() { return new_residual.empty() ? residual : new_residual; }
  };

  FusedCall(int ranks, Element type, std::size_t rows, std::size_t columns, std::mt19937& random)
      : element(type), tokens(rows), hidden(columns), weight_offset(static_cast<float>(random() % 2)) {
    const auto numbers = [&](std::size_t count) {
      Halves values(count);
      std::normal_distribution<float> normal;
      for (std::uint16_t& value : values) value = bits_of(normal(random));
      return values;
    };
    weight = numbers(hidden);
    const Halves residual = numbers(tokens * hidden);
    for (int rank = 0; rank < ranks; ++rank)
      of.push_back({numbers(residual.size()), residual, Halves(random() % 2 * residual.size()),
                    Halves(random() % 2 * residual.size())});
    original = of;
  }

  [[nodiscard]] std::uint16_t bits_of(float value) const {
    return element == Element::float16 ? __half_raw(__float2half_rn(value)).x
                                       : __nv_bfloat16_raw(__float2bfloat16_rn(value)).x;
  }
  [[nodiscard]] float value_of(const std::uint16_t& bits) const {
    return widened(element, reinterpret_cast<const char*>(&bits));
  }

  /// With 0 blocks, each row gets one.
  [[nodiscard]] EmulatedLaunch launch(const detail::DeviceComm& comm, Scheme scheme, unsigned blocks = 2) {
    RankBuffers& own = of[static_cast<std::size_t>(comm.rank)];
    const kernel::RmsNormOperands<void> operands{own.input.data(),
                                                 own.residual.data(),
                                                 weight.data(),
                                                 own.result().data(),
                                                 own.residual_result().data(),
                                                 tokens,
                                                 hidden,
                                                 kEpsilon,
                                                 weight_offset};
    kernel::Plan plan{{}, blocks, 64, scheme == Scheme::one_shot_pair ? detail::kPairParts : 1};
    if (scheme == Scheme::two_shot) plan.parts = static_cast<unsigned>(comm.ranks);
    if (blocks == 0) {
      plan.blocks = static_cast<unsigned>(tokens);
      plan.threads = 32 * static_cast<unsigned>(
                              detail::ceil_div(2 * hidden, std::size_t{plan.parts} * detail::kSegmentBytes));
    }
    return {plan.blocks, plan.threads,
            [this, &comm, scheme, message = detail::make_norm_message(element, operands, plan)] {
              detail::with_variant(element, scheme, comm.ranks, [&]<class V>(V /*variant*/) {
                using T = V::Type;
                if constexpr (detail::can_normalise(detail::ElementTraits<T>::kElement, V::kScheme))
                  detail::sum_and_normalise<T, V::kMaxRanks, V::kScheme>(comm, message);
              });
            }};
  }

  /// What an all-reduce and then a separate addition give.
  [[nodiscard]] Halves unfused_residual() const {
    Halves sums(tokens * hidden);
    for (std::size_t i = 0; i < sums.size(); ++i) {
      float sum = -0.0F;
      for (const RankBuffers& own : original) sum += value_of(own.input[i]);
      sums[i] = bits_of(rounded(element, sum) + value_of(original[0].residual[i]));
    }
    return sums;
  }

  /// Checks that the residual is exact, that the norm is within one rounding, and that all ranks agree.
  [[nodiscard]] testing::AssertionResult is_right() {
    const Halves residual = unfused_residual();
    for (RankBuffers& own : of) {
      if (own.residual_result() != residual) return testing::AssertionFailure() << "a wrong residual";
      if (own.result() != of[0].result()) return testing::AssertionFailure() << "other bits than rank 0's";
    }
    const double tolerance = element == Element::float16 ? 0x1.01p-11 : 0x1.01p-8;
    for (std::size_t row = 0; row < residual.size(); row += hidden) {
      double squares = 0;
      for (std::size_t i = row; i < row + hidden; ++i) squares += std::pow(value_of(residual[i]), 2);
      const double root = std::sqrt((squares / static_cast<double>(hidden)) + kEpsilon);
      for (std::size_t i = 0; i < hidden; ++i) {
        const double exact = value_of(residual[row + i]) / root * (value_of(weight[i]) + weight_offset);
        const double found = value_of(of[0].result()[row + i]);
        if (std::abs(found - exact) <= (tolerance * std::abs(exact)) + 0x1p-24) continue;
        return testing::AssertionFailure()
               << found << " for " << exact << " at " << row + i << " of " << tokens << " x " << hidden;
      }
    }
    return testing::AssertionSuccess();
  }

  [[nodiscard]] bool is_all_nan(const Halves& values) const {
    return std::ranges::all_of(values, [&](const std::uint16_t& bits) { return std::isnan(value_of(bits)); });
  }

  static constexpr float kEpsilon = 0.25F;  // Large enough to show if it is lost.

  Element element;
  std::size_t tokens;
  std::size_t hidden;
  float weight_offset;
  Halves weight;
  std::vector<RankBuffers> of;
  std::vector<RankBuffers> original;
};

void enqueue_on_all(EmulatedRanks& world, FusedCall& call, Scheme scheme, unsigned blocks = 2) {
  for (std::size_t rank = 0; rank < world.comms.size(); ++rank)
    world.launches[rank].push_back(call.launch(world.comms[rank], scheme, blocks));
}

TEST(EmulatedRmsNorm, AnyShapesAmongPlainCallsAndAcrossTheWrapAreRight) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    const int ranks = seed < 7 ? 2 + static_cast<int>(seed) : 2;
    EmulatedRanks world(ranks, ~static_cast<std::uint32_t>(random() % 4), 1000 * kSecond, seed);
    std::deque<FusedCall> calls;
    std::deque<EmulatedCall> plain_calls;
    for (int i = 0; i < 5; ++i) {
      const auto blocks = static_cast<unsigned>(random() % 3);
      const std::size_t hidden = 4 * (1 + (random() % (256U >> (random() % 3 * 2))));
      const Element element = random() % 2 == 0 ? Element::float16 : Element::bfloat16;
      FusedCall& call = calls.emplace_back(ranks, element, 1 + (random() % 3), hidden, random);
      enqueue_on_all(world, call, random_scheme(random, ranks, 3), blocks);
      if (random() % 2 == 0) continue;
      const EmulatedCall& plain =
          plain_calls.emplace_back(ranks, random_scheme(random, ranks, 4), element, hidden, random);
      for (std::size_t rank = 0; rank < world.comms.size(); ++rank)
        world.launches[rank].push_back(plain.launch(world.comms[rank]));
    }
    world.run();
    ASSERT_THAT(world.failures, testing::Each(0U)) << "seed " << seed;
    for (FusedCall& call : calls) ASSERT_TRUE(call.is_right()) << "seed " << seed;
    for (const EmulatedCall& call : plain_calls) ASSERT_TRUE(call.is_right_on(1)) << "seed " << seed;
  }
}

TEST(EmulatedRmsNorm, TheSumOfSquaresDoesNotDependOnTheSchemeOrTheGrid) {
  // A row of 20,480 elements has more segments than a warp polls at once.
  std::vector<std::vector<std::uint32_t>> posted;
  std::vector<Halves> outputs;
  for (const auto& [scheme, blocks] :
       {std::pair{Scheme::one_shot, 2U}, {Scheme::one_shot_pair, 1U}, {Scheme::two_shot, 3U}}) {
    std::mt19937 random(1);
    EmulatedRanks world(2, 0, 1000 * kSecond);
    FusedCall call(2, Element::float16, 1, 20480, random);
    enqueue_on_all(world, call, scheme, blocks);
    world.run();
    ASSERT_TRUE(call.is_right());
    outputs.push_back(call.of[0].result());
    std::vector<std::uint32_t>& sums = posted.emplace_back();
    for (const std::uint64_t word : std::span(world.mailbox(0).squares.of_segment).first(160))
      sums.push_back(static_cast<std::uint32_t>(word));
  }
  EXPECT_THAT(posted, testing::Each(posted.front()));
  EXPECT_THAT(outputs, testing::Each(outputs.front()));
}

TEST(EmulatedRmsNorm, ARowFitsInTheLargestBlock) {
  for (const auto& [ranks, scheme, hidden] :
       {std::tuple{4, Scheme::one_shot, 4096U}, {2, Scheme::one_shot_pair, 16384U}}) {
    std::mt19937 random(1);
    EmulatedRanks world(ranks, 0, 1000 * kSecond);
    FusedCall call(ranks, Element::bfloat16, 1, hidden, random);
    enqueue_on_all(world, call, scheme, 0);
    ASSERT_EQ(world.launches[0].front().threads, 2 * detail::kMaxThreads);
    world.run();
    EXPECT_TRUE(call.is_right());
  }
}

TEST(EmulatedRmsNorm, BothWaysOfAddingARowsSquaresGiveTheSameBits) {
  std::mt19937 random(1);
  for (const unsigned segments : {1U, 23U, 40U, 128U}) {
    EmulatedRanks world(2, 0, kSecond);
    std::vector<float> squares(segments);
    for (float& square : squares) square = std::exponential_distribution<float>()(random);
    world.launches[0] = {{1, 32, [&] {
                            const detail::SquaresInBlock in_block(segments);
                            detail::SquaresInMailbox in_mailbox(world.comms[0], threadIdx.x, segments);
                            in_mailbox.open();
                            for (unsigned at = threadIdx.x; at < segments; at += 32) {
                              in_block.post(0, at, squares[at]);
                              in_mailbox.post(0, at, squares[at]);
                            }
                            const float sum = in_block.sum_of_row(0);
                            EXPECT_EQ(sum, in_mailbox.sum_of_row(0));
                            EXPECT_NEAR(sum, std::accumulate(squares.begin(), squares.end(), 0.0), 1e-4);
                          }}};
    world.run();
  }
}

TEST(RmsNormPlan, NeverAsksForMoreThanTheMailboxAndTheLimitsHold) {
  std::mt19937 random(1);
  for (int i = 0; i < 20000; ++i) {
    const detail::GridLimits limits{2 + static_cast<int>(random() % 7), 1 + static_cast<int>(random() % 64),
                                    random() % 2 == 0};
    const std::size_t tokens = 1 + (random() % (128U >> (random() % 7)));
    const std::size_t hidden = 4 * (1 + (random() % (16384U >> (random() % 10))));
    const kernel::Plan plan =
        detail::plan_for_norm(static_cast<Algorithm>(random() % 2), {tokens, 2 * hidden}, limits);
    const std::size_t usual_blocks =
        detail::ceil_div(plan.threads, detail::max_threads(detail::scheme_of(plan), limits.ranks));
    ASSERT_LE(usual_blocks, limits.spares_sms ? 2U : 1U);
    ASSERT_LE(plan.blocks * usual_blocks, limits.max_blocks);
    const auto message =
        detail::make_norm_message(Element::float16, {.tokens = tokens, .hidden = hidden}, plan);
    ASSERT_TRUE(!message.is_block_per_row || (message.segments_per_row <= 128 && message.rows == tokens));
  }
}

TEST(EmulatedRmsNorm, EachLaunchRenewsAWordThatItDoesNotUse) {
  std::mt19937 random(1);
  EmulatedRanks world(2, 99, 1000 * kSecond);
  FusedCall call(2, Element::bfloat16, 1, 8, random);
  enqueue_on_all(world, call, Scheme::one_shot);
  world.run();
  const detail::Mailbox::Squares& squares = world.mailbox(0).squares;
  EXPECT_EQ(squares.of_segment[100] >> 32, 100U);
  EXPECT_THAT(squares.launches, testing::Each(101U));
}

TEST(EmulatedRmsNorm, AMissingPeerIsNamedAndBothOutputsAreNanFromThenOn) {
  for (const Scheme scheme : {Scheme::one_shot, Scheme::one_shot_pair, Scheme::two_shot}) {
    std::mt19937 random(1);
    constexpr std::int64_t kDeadline = kSecond / 4;
    EmulatedRanks world(2, 0, kDeadline);
    std::array calls{FusedCall(2, Element::bfloat16, 3, 264, random),
                     FusedCall(2, Element::float16, 1, 64, random)};
    for (FusedCall& call : calls)
      world.launches[0].push_back(call.launch(world.comms[0], scheme, call.tokens > 1 ? 1 : 0));
    world.run();
    EXPECT_EQ(world.failures[0], failure_of(detail::kPeerIsMissing, 1));
    EXPECT_LT(world.gpus.now_ns(), 2 * kDeadline);
    for (FusedCall& call : calls) {
      EXPECT_TRUE(call.is_all_nan(call.of[0].result()));
      EXPECT_TRUE(call.is_all_nan(call.of[0].residual_result()));
    }
  }
}

TEST(EmulatedRmsNorm, RanksThatCutTheSameBytesIntoOtherRowsAreToldSo) {
  std::mt19937 random(1);
  EmulatedRanks world(2, 0, 100 * kSecond);
  std::array calls{FusedCall(2, Element::bfloat16, 2, 128, random),
                   FusedCall(2, Element::bfloat16, 1, 256, random)};
  for (std::size_t rank = 0; rank < 2; ++rank)
    world.launches[rank] = {calls[rank].launch(world.comms[rank], Scheme::one_shot)};
  world.run();
  EXPECT_THAT(world.failures, testing::ElementsAre(failure_of(detail::kPeerDisagrees, 1),
                                                   failure_of(detail::kPeerDisagrees, 0)));
}

TEST(RmsNormOperands, AreRefusedIfTheKernelCouldNotTakeThem) {
  alignas(8) std::array<char, 640> memory{};
  const auto at = [&](std::size_t offset) { return &memory.at(offset); };
  const auto error_after = [&](const auto& change, Element element = Element::bfloat16) -> std::string {
    kernel::RmsNormOperands<void> operands{at(0), at(128), at(256), at(384), at(512), 2, 32};
    change(operands);
    try {
      detail::require_valid(element, operands);
    } catch (const kernel::Error& error) {
      return error.what();
    }
    return "";
  };
  using testing::HasSubstr;
  EXPECT_EQ(error_after([&](auto& o) { o.output = at(0), o.new_residual = at(128); }), "");
  EXPECT_THAT(error_after([](auto&) {}, Element::float32), HasSubstr("bfloat16"));
  EXPECT_THAT(error_after([](auto& o) { o.hidden = 30; }), HasSubstr("not 30"));
  EXPECT_THAT(error_after([](auto& o) { o.epsilon = -1; }), HasSubstr("epsilon"));
  EXPECT_THAT(error_after([&](auto& o) { o.weight = at(258); }), HasSubstr("aligned"));
  for (const std::size_t offset : {8U, 128U, 256U, 392U + 120U})
    EXPECT_THAT(error_after([&](auto& o) { o.output = at(offset); }), HasSubstr("overlap")) << offset;
}

}  // namespace
}  // namespace commroof::test
