#include <set>
#include <thread>

#include "bench/meter.hpp"
#include "job/folder_group.hpp"
#include "job/job.hpp"
#include "job/threads.hpp"
#include "support/process.hpp"
#include "support/property.hpp"

namespace commroof::test {
namespace {

using bench::Pattern;

RC_GTEST_PROP(Patterns, TheClosedFormIsTheExactFloatSumOfAllRanks,
              (std::uint32_t salt, std::uint64_t index)) {
  const auto ranks = *rc::gen::oneOf(rc::gen::inRange(1U, 70U), rc::gen::element(2048U, 4096U, 131072U));
  float sum = 0;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) sum += Pattern{salt, ranks, rank, 0}.at(index);
  RC_ASSERT(sum == (Pattern{salt, ranks, Pattern::kSumOfAllRanks, 0}.at(index)));
}

RC_GTEST_PROP(Patterns, DifferByRankPositionAndSalt, (std::uint32_t salt, std::uint32_t index)) {
  const auto stretch = [&](std::uint32_t new_salt, std::uint32_t rank, std::uint64_t shift) {
    const Pattern pattern{new_salt, 8, rank, index + shift};
    return std::vector{pattern.at(0), pattern.at(1), pattern.at(2), pattern.at(3)};
  };
  std::set stretches{stretch(salt + 1, 0, 0), stretch(salt, 0, 1), stretch(salt, 0, std::uint64_t{1} << 32U)};
  for (std::uint32_t rank = 0; rank < 8; ++rank) stretches.insert(stretch(salt, rank, 0));
  RC_ASSERT(stretches.size() == 11U);
}

TEST(Batches, RotateThroughTheBuffersAndPlaceSharesByRank) {
  const auto batch = bench::make_batch({Collective::all_gather, 1024, Placement::in_place, Launch::eager},
                                       {.rank = 3, .ranks = 4, .capacity = 2500}, 3);
  EXPECT_EQ(batch[0].input.offset, 192U);
  EXPECT_EQ(batch[0].count(), 64U);
  EXPECT_EQ(batch[1].output.offset, 256U);
  EXPECT_EQ(batch[2].output.offset, 0U);
}

TEST(Groups, ThreadsOfProcessesThatMeetInAFolderSeeEveryoneInRankOrder) {
  const TemporaryFolder folder;
  const auto process = [&](int rank) {
    job::FolderGroup processes(folder.path(), rank, 2);
    job::run_threads(processes, 3, [](job::Group& ranks, int /*thread*/) {
      for (int round = 0; round < 20; ++round) {
        ranks.barrier();
        EXPECT_THAT(job::all_gather_values(ranks, round + ranks.rank()),
                    ElementsAre(round, round + 1, round + 2, round + 3, round + 4, round + 5));
      }
    });
  };
  const std::jthread other(process, 1);
  process(0);
}

/// Reports the laps that it is told to, whatever it is asked to run.
class ScriptedBackend final : public bench::Backend {
 public:
  explicit ScriptedBackend(std::vector<Seconds> laps) : laps_(std::move(laps)) {}
  [[nodiscard]] Library library() const override { return {}; }
  [[nodiscard]] Device device() const override { return {}; }
  Bytes largest_capacity(int /*sharers*/) override { return kGiB; }
  void allocate(Bytes /*capacity*/) override {}
  void fill(const bench::Segment& /*segment*/) override {}
  void poison(const bench::Region& /*region*/) override {}
  bench::Differences compare(std::span<const bench::Segment> /*segments*/) override { return {}; }
  void load(std::vector<bench::Operation> batch, Launch /*launch*/) override {
    operations_ = static_cast<double>(batch.size());
  }
  void unload() override {}
  void launch() override {}
  void mark() override {}
  std::vector<Seconds> wait() override {
    std::vector<Seconds> laps = laps_;
    for (Seconds& lap : laps) lap *= operations_;
    return laps;
  }

 private:
  std::vector<Seconds> laps_;
  double operations_ = 1;
};

double adaptive_time_us(const std::array<std::vector<double>, 2>& lap_us_by_rank) {
  bench::Watchdog watchdog(Seconds(0), [] {});
  const job::Job solo = job::join({});
  double time_us = 0;
  job::run_threads(*solo.processes, 2, [&](job::Group& ranks, int thread) {
    std::vector<Seconds> laps;
    for (const double us : lap_us_by_rank.at(static_cast<std::size_t>(thread))) laps.emplace_back(us / 1e6);
    ScriptedBackend backend(laps);
    const Point point =
        bench::Meter(backend, ranks, watchdog, kMiB)
            .time_adaptive({Collective::all_reduce, kKiB, Placement::in_place, Launch::eager}, {}, 1);
    if (thread == 0) time_us = point.time_us;
  });
  return time_us;
}

TEST(Meter, ABatchTakesAsLongAsItsSlowestRank) {
  EXPECT_NEAR(adaptive_time_us({std::vector(6, 10.0), std::vector(6, 30.0)}), 30, 1e-6);
}

TEST(Meter, RanksThatTakeTurnsAtFinishingFirstDoNotReadSlow) {
  EXPECT_NEAR(adaptive_time_us({{{21, 18, 22, 18, 22, 18}, {19, 22, 18, 22, 18, 22}}}), 20, 1e-6);
}

}  // namespace
}  // namespace commroof::test
