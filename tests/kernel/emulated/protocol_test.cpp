// The all-reduce's device code, on emulated GPUs.

#include "kernel/emulated/gpu.hpp"
// After it, since that takes the place of the PTX.
#include <gtest/gtest.h>

#include <bit>

#include "commroof/all_reduce/algorithms.cuh"

namespace commroof::test {
namespace {

using kernel::Algorithm;
using kernel::Element;
namespace detail = kernel::detail;

constexpr char kUntouched = 0x5a;
constexpr std::size_t kMargin = 32;
constexpr std::int64_t kSecond = 1'000'000'000;

float widened(Element element, const char* at) {
  std::uint32_t bits = 0;
  std::memcpy(&bits, at, detail::bytes_of(element));
  if (element == Element::float16) return __half2float(__half_raw{static_cast<std::uint16_t>(bits)});
  return std::bit_cast<float>(element == Element::bfloat16 ? bits << 16 : bits);
}

float rounded(Element element, float value) {
  if (element == Element::float16) return __half2float(__float2half_rn(value));
  return element == Element::bfloat16 ? __bfloat162float(__float2bfloat16_rn(value)) : value;
}

/// One call, with every rank's buffers.
struct EmulatedCall {
  struct RankBuffers {
    std::vector<char> original;
    std::vector<char> memory;
    char* input;
    char* output;
  };

  EmulatedCall(int ranks, Algorithm how, Element type, std::size_t count, std::mt19937& random)
      : algorithm(how),
        element(type),
        bytes(count * detail::bytes_of(type)),
        of(static_cast<std::size_t>(ranks)) {
    const std::size_t lane = (bytes / 16 * 16) + (4 * kMargin);
    const bool has_negative_zeros = random() % 8 == 0;
    const auto misalignment = [&] {
      return how != Algorithm::direct && random() % 2 == 0 ? random() % 8 * detail::bytes_of(type) : 0;
    };
    for (RankBuffers& own : of) {
      own.memory.assign(2 * lane, kUntouched);
      own.input = own.memory.data() + kMargin + misalignment();
      own.output = random() % 2 == 0 ? own.input : own.memory.data() + lane + kMargin + misalignment();
      for (std::size_t at = 0; at < bytes; ++at) {
        const bool is_sign = (at + 1) % detail::bytes_of(type) == 0;
        own.input[at] =
            static_cast<char>(has_negative_zeros ? static_cast<unsigned>(is_sign) << 7 : random());
      }
      own.original = own.memory;
    }
  }

  template <class T, int MaxRanks>
  void run(const detail::DeviceComm& comm) const {
    const RankBuffers& own = of[static_cast<std::size_t>(comm.rank)];
    const detail::Message message = detail::make_message(own.input, own.output, bytes);
    if (algorithm == Algorithm::one_shot) detail::sum_by_packets<T, MaxRanks, 1>(comm, message);
    if (algorithm == Algorithm::two_shot) detail::sum_by_packets<T, MaxRanks, 2>(comm, message);
    if (algorithm != Algorithm::direct) return;
    detail::DirectMessage shared{{}, {}, bytes, static_cast<std::uint32_t>(bytes)};
    for (std::size_t rank = 0; rank < of.size(); ++rank) {
      shared.input[rank] = of[rank].input;
      shared.output[rank] = of[rank].output;
    }
    detail::sum_directly<T, MaxRanks>(comm, shared);
  }

  template <class T>
  void run(const detail::DeviceComm& comm) const {
    if (comm.ranks <= 2) return run<T, 2>(comm);
    return comm.ranks <= 4 ? run<T, 4>(comm) : run<T, kernel::kMostRanks>(comm);
  }

  [[nodiscard]] EmulatedLaunch launch(const detail::DeviceComm& comm, unsigned blocks = 2,
                                      unsigned threads = 64) const {
    return {blocks, threads, [this, &comm] {
              if (element == Element::float32) run<float>(comm);
              if (element == Element::float16) run<__half>(comm);
              if (element == Element::bfloat16) run<__nv_bfloat16>(comm);
            }};
  }

  [[nodiscard]] float expected(std::size_t at) const {
    float sum = -0.0F;
    for (const RankBuffers& own : of)
      sum += widened(element, own.original.data() + (own.input - own.memory.data()) + at);
    return rounded(element, sum);
  }

  /// The right sum, with the same bits as rank 0's, and nothing else changed.
  [[nodiscard]] testing::AssertionResult is_right_on(std::size_t rank) const {
    const RankBuffers& own = of[rank];
    for (std::size_t at = 0; at < bytes; at += detail::bytes_of(element)) {
      const float found = widened(element, own.output + at);
      const float wanted = expected(at);
      if (std::isnan(wanted) ? std::isnan(found) : std::bit_cast<int>(found) == std::bit_cast<int>(wanted))
        continue;
      return testing::AssertionFailure()
             << found << " for " << wanted << " at byte " << at << " of " << bytes;
    }
    std::vector<char> memory = own.original;
    std::copy_n(of[0].output, bytes, memory.begin() + (own.output - own.memory.data()));
    if (memory == own.memory) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "other bits than rank 0's, or a write outside of the output";
  }

  Algorithm algorithm;
  Element element;
  std::size_t bytes;
  std::vector<RankBuffers> of;
};

class EmulatedRanks {
 public:
  EmulatedRanks(int ranks, std::uint32_t first_flag, std::int64_t deadline_ns, unsigned seed = 1)
      : gpus(seed), launches(static_cast<std::size_t>(ranks)), failures(launches.size()) {
    std::array<detail::Mailbox*, kernel::kMostRanks> addresses{};
    for (std::size_t rank = 0; rank < launches.size(); ++rank) {
      addresses[rank] = mailboxes_.emplace_back(std::make_unique_for_overwrite<detail::Mailbox>()).get();
      for (unsigned thread = 0; thread < detail::kMaxThreads; ++thread)
        detail::reset(*addresses[rank], thread, first_flag);
    }
    for (int rank = 0; rank < ranks; ++rank)
      comms.push_back(detail::make_device_comm(rank, ranks, addresses, deadline_ns,
                                               &failures[static_cast<std::size_t>(rank)]));
  }

  void run() { gpus.run(launches); }

  EmulatedGpus gpus;
  std::vector<std::deque<EmulatedLaunch>> launches;
  std::vector<std::uint32_t> failures;
  std::vector<detail::DeviceComm> comms;

 private:
  std::vector<std::unique_ptr<detail::Mailbox>> mailboxes_;
};

constexpr std::uint32_t failure_of(detail::FailureCause cause, int peer) {
  return static_cast<std::uint32_t>((cause * kernel::kMostRanks) + peer);
}

TEST(EmulatedAllReduce, AnyCallsAcrossTheWrapGiveTheSameRightBitsOnEveryRank) {
  for (unsigned seed = 0; seed < 21; ++seed) {
    std::mt19937 random(seed);
    const int ranks = 2 + static_cast<int>(seed % 7);
    EmulatedRanks world(ranks, ~static_cast<std::uint32_t>(random() % 4), 100 * kSecond, seed);
    std::deque<EmulatedCall> calls;
    for (int i = 0; i < 8; ++i) {
      const auto algorithm = static_cast<Algorithm>(random() % 3);
      const std::size_t largest =
          algorithm == Algorithm::one_shot ? 600 : 600U * static_cast<unsigned>(ranks);
      const std::size_t count =
          1 + (random() % ((algorithm == Algorithm::direct ? 8 * largest : largest) >> (random() % 3 * 3)));
      const EmulatedCall& call =
          calls.emplace_back(ranks, algorithm, static_cast<Element>(random() % 3), count, random);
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
  for (const Algorithm algorithm : {Algorithm::one_shot, Algorithm::two_shot, Algorithm::direct}) {
    std::mt19937 random(1);
    constexpr std::int64_t kDeadline = kSecond / 4;
    EmulatedRanks world(3, 0, kDeadline);
    const EmulatedCall call(3, algorithm, Element::float32, 16, random);
    for (const std::size_t rank : {0U, 2U})
      world.launches[rank].assign(10, call.launch(world.comms[rank], 1));
    world.run();
    EXPECT_EQ(world.failures[0], failure_of(detail::kPeerIsMissing, 1));
    EXPECT_EQ(world.failures[2], failure_of(detail::kPeerIsMissing, 1));
    EXPECT_GE(world.gpus.now_ns(), kDeadline);
    EXPECT_LT(world.gpus.now_ns(), 2 * kDeadline);
  }
}

TEST(EmulatedAllReduce, APeerThatComesAfterTheDeadlineNeverTakesALaterCallsData) {
  std::mt19937 random(1);
  EmulatedRanks world(2, 0, kSecond / 10);
  const EmulatedCall first(2, Algorithm::one_shot, Element::float32, 64, random);
  const EmulatedCall second(2, Algorithm::one_shot, Element::float32, 64, random);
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

TEST(EmulatedAllReduce, DirectCallsThatDifferFailBeforeTouchingAnything) {
  std::mt19937 random(1);
  EmulatedRanks world(2, 0, kSecond);
  const std::array calls{EmulatedCall(2, Algorithm::direct, Element::float32, 64, random),
                         EmulatedCall(2, Algorithm::direct, Element::float32, 65, random)};
  for (std::size_t rank = 0; rank < 2; ++rank)
    world.launches[rank] = {calls[rank].launch(world.comms[rank], 1)};
  world.run();
  for (std::size_t rank = 0; rank < 2; ++rank) {
    EXPECT_EQ(world.failures[rank], failure_of(detail::kPeerDisagrees, 1 - static_cast<int>(rank)));
    for (const auto& buffers : calls[rank].of) EXPECT_EQ(buffers.memory, buffers.original);
  }
}

}  // namespace
}  // namespace commroof::test
