// The all-reduce's host side on a real GPU: what it refuses, and how it fails.

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "backends/cuda/stress/shared_all_gather.hpp"
#include "plugins/kernels/operations.hpp"
#include "system/host_state.hpp"

namespace commroof::test {
namespace {

using kernel::Algorithm;
using kernel::Element;
using kernel::compiled::Operations;
using kernel::detail::allocate;
using kernel::detail::check;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::size_t kBytes = std::size_t{1} << 20;

class AllReduceOnGpu : public testing::Test {
 protected:
  struct Rank {
    kernel::Ranks ranks;
    kernel::detail::Stream stream = kernel::detail::make_stream();
    kernel::detail::DeviceMemory<> memory = allocate(kBytes);
    std::optional<Operations> operations{};

    [[nodiscard]] char* data() const { return static_cast<char*>(memory.get()); }

    kernel::detail::CommunicatorBase& connect(
        const kernel::CommunicatorOptions& options = {},
        const std::optional<kernel::Crossovers>& crossovers = kernel::Crossovers{}) {
      return operations.emplace(ranks, options, crossovers).communicator;
    }

    void sum_and_wait(char* buffer, std::size_t bytes) const {
      operations->plain.sum(Element::float32, buffer, buffer, bytes / sizeof(float), stream.get());
      check(cudaStreamSynchronize(stream.get()), "summing");
      operations->communicator.check();
    }
  };

  void SetUp() override {
    if (!system::has_nvidia_gpu()) GTEST_SKIP() << "no NVIDIA GPU";
  }

  /// Later tests would find this process's CUDA context on the GPU, and call the machine busy.
  static void TearDownTestSuite() {
    if (system::has_nvidia_gpu()) check(cudaDeviceReset(), "releasing the context");
  }

  /// Gives each rank's error, or an empty text.
  static std::vector<std::string> on_two_ranks(const std::function<void(Rank&)>& body) {
    const stress::SharedAllGather all_gather(2);
    std::array ranks{Rank{all_gather.as_rank(0)}, Rank{all_gather.as_rank(1)}};
    std::vector<std::string> errors(2);
    const auto run = [&](std::size_t rank) {
      try {
        body(ranks[rank]);
      } catch (const kernel::Error& error) {
        errors[rank] = error.what();
      }
    };
    std::thread second(run, 1);
    run(0);
    second.join();
    return errors;
  }
};

TEST_F(AllReduceOnGpu, AMissingPeerEndsInAnErrorAndLeavesTheGpuUsable) {
  for (const std::size_t bytes : {std::size_t{64}, kBytes / 8, kBytes}) {
    EXPECT_THAT(
        on_two_ranks([&](Rank& own) {
          own.connect({.deadline = std::chrono::milliseconds(50)}).register_buffer(own.data(), kBytes);
          if (own.ranks.rank == 0) own.sum_and_wait(own.data(), bytes);
        }),
        ElementsAre(AllOf(StartsWith("rank 0"), HasSubstr("rank 1"), HasSubstr("0.05 s")), ""));
  }
}

TEST_F(AllReduceOnGpu, APeerThatIsLateButWithinTheDeadlineIsWaitedFor) {
  EXPECT_THAT(on_two_ranks([](Rank& own) {
                own.connect();
                std::this_thread::sleep_for(std::chrono::milliseconds(500 * own.ranks.rank));
                own.sum_and_wait(own.data(), 64);
              }),
              Each(""));
}

TEST_F(AllReduceOnGpu, WritesThatDoNotArriveAreRefusedOnEveryRank) {
  const auto elsewhere = allocate(sizeof(kernel::detail::Mailbox));
  EXPECT_THAT(on_two_ranks([&](Rank& own) {
                // Rank 0's way to rank 1's mailbox leads somewhere else.
                own.ranks.all_gather = [&, real = own.ranks.all_gather](const std::string& mine) {
                  std::vector<std::string> all = real(mine);
                  void* const address = elsewhere.get();
                  if (own.ranks.rank == 0 && mine.size() == sizeof(kernel::detail::IpcBuffer))
                    std::memcpy(all[1].data(), static_cast<const void*>(&address), sizeof(address));
                  return all;
                };
                try {
                  own.connect();
                } catch (const kernel::Error& error) {
                  EXPECT_EQ(error.code(), kernel::Error::Code::data_loss);
                  throw;
                }
              }),
              Each(AllOf(StartsWith("rank 1"), HasSubstr("writes from rank 0"))));
}

TEST_F(AllReduceOnGpu, RanksThatDisagreeAreToldSo) {
  EXPECT_THAT(on_two_ranks([](Rank& own) { own.connect({.max_blocks = 4 + own.ranks.rank}); }),
              Each(HasSubstr("options")));
  EXPECT_THAT(
      on_two_ranks([](Rank& own) { own.connect().register_buffer(own.data(), kBytes >> own.ranks.rank); }),
      Each(HasSubstr("size")));
  EXPECT_THAT(on_two_ranks([](Rank& own) {
                own.connect().register_buffer(own.data(), kBytes);
                own.sum_and_wait(own.data() + (own.ranks.rank == 0 ? 0 : 16), kBytes - 16);
              }),
              Each(HasSubstr("offset")));
}

TEST_F(AllReduceOnGpu, BuffersThatCannotWorkAreRefused) {
  EXPECT_THAT(on_two_ranks([](Rank& own) {
                alignas(16) std::array<char, 64> on_host{};
                own.connect().register_buffer(own.ranks.rank == 0 ? own.data() : on_host.data(),
                                              on_host.size());
              }),
              Each(AllOf(StartsWith("rank 1"), HasSubstr("cudaMalloc"))));
  EXPECT_THAT(on_two_ranks([](Rank& own) {
                own.connect();
                own.operations->plain.sum(Element::float32, own.data(), own.data() + 4, 2, own.stream.get());
              }),
              Each(HasSubstr("overlap")));
}

TEST_F(AllReduceOnGpu, MeasuredCrossoversAreTheSameOnAllRanksAndOnlyRegisteredBuffersGoDirectly) {
  std::array<kernel::Crossovers, 2> found;
  EXPECT_THAT(on_two_ranks([&](Rank& own) {
                own.connect({}, std::nullopt);
                found.at(static_cast<std::size_t>(own.ranks.rank)) = own.operations->plain.crossovers();
                auto& communicator = own.connect({}, kernel::Crossovers{64, 128});
                const auto& given = own.operations->plain;
                communicator.register_buffer(own.data(), kBytes / 2);
                EXPECT_EQ(given.plan(own.data(), own.data(), kBytes / 2).algorithm, Algorithm::direct);
                EXPECT_EQ(given.plan(own.data(), own.data() + 16, kBytes / 2).algorithm, Algorithm::two_shot);
                communicator.deregister_buffer(own.data());
                EXPECT_EQ(given.plan(own.data(), own.data(), kBytes / 2).algorithm, Algorithm::two_shot);
              }),
              Each(""));
  EXPECT_EQ(found[0].two_shot_from, found[1].two_shot_from);
  EXPECT_EQ(found[0].direct_from, found[1].direct_from);
  EXPECT_GT(found[0].direct_from, kernel::detail::kMinAutotuneBytes);
}

}  // namespace
}  // namespace commroof::test
