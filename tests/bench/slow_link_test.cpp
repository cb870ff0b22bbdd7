// Slow links end a sweep early, and are never taken for a hang.

#include <set>

#include "bench/timing.hpp"
#include "bench/transfers.hpp"
#include "bootstrap/split.hpp"
#include "bootstrap/world.hpp"
#include "support/idle_backend.hpp"
#include "support/process.hpp"

namespace commroof::test {
namespace {

using SlowLink = WithMpi;

TEST_F(SlowLink, RunEndsTheSweepOnAllRanksAndIsComplete) {
  // An all-reduce of 8 KiB takes 0.3 s on one rank, so the next size would take over a second.
  const Outcome outcome = shell(fmt::format(
      "MPI_FAULT=crawl LD_PRELOAD={} commroof run --backend mpi --ranks 2 --quick --max-bytes 128K -o out",
      built("stand_ins/libmpi_faults.so")));
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const Result result = result_in("out");
  expect_verified(result, 3);
  EXPECT_EQ(result.runs.at(0).points.back().bytes, 8 * kKiB);
  EXPECT_EQ(result.runs.at(0).rank_times.at(0).bytes, 8 * kKiB);
  EXPECT_EQ(result.runs.at(1).points.back().bytes, 128 * kKiB);
  EXPECT_THAT(result.notes, ::testing::Contains(::testing::Field(&Note::id, "sweep-limited")));
}

/// Writes down what is queued: `o` for an operation, `r` for a replay, and `!` for a sign of progress.
class QueueLog final : public IdleBackend {
 public:
  void enqueue(const Call& /*call*/, std::span<const bench::Operation> /*operations*/) override {
    text += 'o';
  }
  void signal_progress() override { text += '!'; }
  void capture(const std::function<void()>& enqueue_all) override { enqueue_all(); }
  void replay() override { text += 'r'; }

  std::string text;
};

TEST(LongQueue, HasSignsOfProgressWhereItsOperationsMayBeSlow) {
  const auto queue_of = [](Bytes bytes, Launch launch) {
    bench::Watchdog watchdog(Seconds(100), false, {});
    const bootstrap::World solo = bootstrap::join_world({}, {});
    QueueLog backend;
    bench::LoopRunner runner(backend, {}, *solo.processes, watchdog.add_slot());
    runner.allocate({kGiB});
    Point point;
    bench::time_fixed(runner, {{}, bytes, Placement::in_place, launch},
                      {.loop = {.iterations = 3}, .graph_launches = 2}, point);
    return backend.text;
  };
  EXPECT_EQ(queue_of(kGiB, Launch::eager), "o!o!o!");
  EXPECT_EQ(queue_of(kGiB, Launch::graph), "o!o!o!r!r!");
  EXPECT_EQ(queue_of(kKiB, Launch::eager), "ooo");
}

TEST(DeviceBarrier, NoRankLeavesTheBarrierOfTransfersBeforeItHasHeardFromAll) {
  for (int ranks = 1; ranks <= 19; ++ranks) {
    std::vector<std::set<int>> heard(static_cast<std::size_t>(ranks));
    for (int rank = 0; rank < ranks; ++rank) heard.at(static_cast<std::size_t>(rank)).insert(rank);
    for (int step = 0; step < bench::barrier_steps(ranks); ++step) {
      const std::vector<std::set<int>> before = heard;
      for (int rank = 0; rank < ranks; ++rank) {
        const auto transfers_of = [&](int own) {
          return bench::barrier_transfers({0, own, {}, {}, 4}, ranks, step);
        };
        const int sender = transfers_of(rank).at(1).peer;
        ASSERT_EQ(transfers_of(sender).at(0).peer, rank);
        const std::set<int>& news = before.at(static_cast<std::size_t>(sender));
        heard.at(static_cast<std::size_t>(rank)).insert(news.begin(), news.end());
      }
    }
    for (const std::set<int>& own : heard) EXPECT_EQ(std::ssize(own), ranks);
  }
}

TEST(DeviceBarrier, AnAllReduceServesOnlyWhereNcclAlgoSurelyLeavesOne) {
  for (const char* value : {"Ring", "nvls,tree"}) EXPECT_TRUE(bench::keeps_all_reduce(value)) << value;
  for (const char* value : {"PAT", "NVLSTree", "^Ring,Tree", "ring;allreduce:pat"})
    EXPECT_FALSE(bench::keeps_all_reduce(value)) << value;
}

TEST(DeviceBarrier, GroupsNeedACommonStartUnlessEachHasANodeToItself) {
  EXPECT_TRUE(bootstrap::groups_can_contend({0, 1, 0, 1}, {"a", "a", "b", "b"}));
  EXPECT_TRUE(bootstrap::groups_can_contend({0, 0, 1, 1}, {"a", "b", "c", "d"}));
  EXPECT_TRUE(bootstrap::groups_can_contend({0, 0, 1, 1}, {"a", "a", "a", "a"}));
  EXPECT_FALSE(bootstrap::groups_can_contend({0, 0, 1, 1}, {"a", "a", "b", "b"}));
  EXPECT_FALSE(bootstrap::groups_can_contend({0, 0}, {"a", "b"}));
}

}  // namespace
}  // namespace commroof::test
