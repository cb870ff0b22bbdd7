#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "bench/link_traffic.hpp"
#include "bench/timing.hpp"
#include "bench/transfers.hpp"
#include "bootstrap/threads.hpp"
#include "bootstrap/world.hpp"
#include "support/idle_backend.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "system/gpu_state.hpp"
#include "util/shared_library.hpp"

namespace commroof::test {
namespace {

using bench::NumberFormat;
using bench::Pattern;
using bench::Workload;

TEST(Formats, AgreeWithTheStandards) {
  const auto half = bench::format_of(Datatype::float16);
  EXPECT_EQ(half.encode<std::uint16_t>(0U - 2047), 0xE7FF);
  EXPECT_EQ(half.decode<std::uint16_t>(1), 0x1p-24);
  EXPECT_EQ(bench::format_of(Datatype::bfloat16).encode<std::uint16_t>(255U), 0x437F);
  EXPECT_EQ(bench::format_of(Datatype::f8e4m3).decode<std::uint8_t>(0x7E), 448);
  EXPECT_EQ(bench::format_of(Datatype::f8e5m2).decode<std::uint8_t>(0xFB), -57344);
  EXPECT_EQ(bench::format_of(Datatype::float64).encode<std::uint64_t>(std::uint64_t{1}), 0x3FF0000000000000U);
}

/// A type's arithmetic, with its rounding and its overflow. A long double holds any 64-bit integer.
template <class Bits>
struct Arithmetic {
  NumberFormat format;

  [[nodiscard]] long double value(Bits bits) const {
    if (format.exponent_bits > 0) return format.decode(bits);
    return format.is_signed ? static_cast<long double>(static_cast<std::make_signed_t<Bits>>(bits)) : bits;
  }

  [[nodiscard]] long double rounded(long double exact) const {
    if (format.exponent_bits == 0)
      return std::abs(exact) < std::ldexp(1.0L, static_cast<int>(format.digits)) ? std::trunc(exact) : NAN;
    if (exact == 0) return 0;
    const int unit = std::max(std::ilogb(exact), 1 - static_cast<int>(format.bias())) -
                     static_cast<int>(format.digits) + 1;
    return std::ldexp(std::nearbyint(std::ldexp(exact, -unit)), unit);
  }

  /// Reduces over the ranks in that order, and rounds each step as NCCL does.
  [[nodiscard]] long double reduce(Pattern pattern, const std::vector<std::uint32_t>& order,
                                   std::uint64_t index) const {
    std::optional<long double> result;
    const bool scales_first = pattern.reduction == Reduction::avg && format.exponent_bits > 0;
    for (const std::uint32_t rank : order) {
      pattern.rank = rank;
      long double x = value(pattern.bits_at<Bits>(index));
      if (scales_first) x = rounded(x * rounded(1.0L / pattern.ranks));
      if (pattern.reduction == Reduction::mulsum) x = rounded(x * bench::mulsum_factor(rank));
      result = result ? rounded(combine(pattern.reduction, *result, x)) : x;
    }
    return pattern.reduction == Reduction::avg && !scales_first ? rounded(*result / pattern.ranks) : *result;
  }

  static long double combine(Reduction reduction, long double a, long double b) {
    if (reduction == Reduction::max) return std::max(a, b);
    if (reduction == Reduction::min) return std::min(a, b);
    return reduction == Reduction::prod ? a * b : a + b;
  }

  [[nodiscard]] Bits bits_of(long double number) const {
    if (format.exponent_bits == 0)
      return number < 0 ? static_cast<Bits>(static_cast<std::int64_t>(number)) : static_cast<Bits>(number);
    // Positive numbers' bits ascend with them.
    const Bits sign = Bits{1} << (8 * sizeof(Bits) - 1);
    Bits bits = 0;
    for (Bits bit = sign / 2; bit != 0; bit /= 2) {
      if (value(bits | bit) <= std::abs(number)) bits |= bit;
    }
    return number < 0 ? bits | sign : bits;
  }

  [[nodiscard]] bool passes(Pattern pattern, const std::vector<std::uint32_t>& order,
                            std::uint64_t index) const {
    const long double result = reduce(pattern, order, index);
    pattern.rank = Pattern::kAllRanks;
    return !std::isnan(result) && pattern.accepts(bits_of(result), index);
  }
};

/// Calls `visit(arithmetic, pattern)` for every type and operator.
template <class Visit>
void for_each_reduction(int ranks, std::uint32_t salt, Visit visit) {
  for (std::size_t type = 0; type < names_of(Datatype{}).size(); ++type) {
    for (std::size_t op = 0; op < names_of(Reduction{}).size(); ++op) {
      const Pattern pattern = bench::pattern_for(
          {Collective::all_reduce, static_cast<Datatype>(type), static_cast<Reduction>(op)}, ranks, salt);
      bench::with_bits_type(pattern.format.bytes, [&]<class Bits>(Bits /*tag*/) {
        visit(Arithmetic<Bits>{pattern.format}, pattern);
      });
    }
  }
}

std::vector<std::uint32_t> shuffled_ranks(int ranks, std::uint32_t seed) {
  std::vector<std::uint32_t> order(static_cast<std::size_t>(ranks));
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(seed));
  return order;
}

RC_GTEST_PROP(Patterns, ARightResultPassesInAnyOrderTypeAndOperator,
              (std::uint32_t salt, std::uint64_t index)) {
  const int ranks =
      *rc::gen::weightedOneOf<int>({{20, rc::gen::inRange(1, 80)}, {1, rc::gen::element(300, 1024, 4096)}});
  const auto order = shuffled_ranks(ranks, salt);
  for_each_reduction(ranks, salt, [&](const auto& arithmetic, const Pattern& pattern) {
    RC_ASSERT(arithmetic.passes(pattern, order, index));
  });
}

TEST(Patterns, AResultThatLacksAnyOneRankFailsSomewhere) {
  for (const int ranks : {2, 3, 8}) {
    for (std::uint32_t lost = 0; std::cmp_less(lost, ranks); ++lost) {
      auto order = shuffled_ranks(ranks, 1);
      std::erase(order, lost);
      for_each_reduction(ranks, 1, [&](const auto& arithmetic, const Pattern& pattern) {
        std::uint64_t index = 0;
        while (index < 200 && arithmetic.passes(pattern, order, index)) ++index;
        EXPECT_LT(index, 200U) << name_of(pattern.reduction) << ", " << pattern.format.digits << " digits, "
                               << ranks << " ranks";
      });
    }
  }
}

RC_GTEST_PROP(Patterns, ThePoisonNeverPasses, (std::uint32_t salt, std::uint64_t index)) {
  for_each_reduction(*rc::gen::inRange(1, 64), salt,
                     [&]<class Bits>(const Arithmetic<Bits>& /*arithmetic*/, Pattern pattern) {
                       pattern.rank = Pattern::kAllRanks;
                       Pattern poison = pattern;
                       poison.is_poison = true;
                       RC_ASSERT(!pattern.accepts(poison.bits_at<Bits>(index), index));
                     });
}

RC_GTEST_PROP(Patterns, DifferByRankPositionAndSalt, (std::uint32_t salt, std::uint32_t index)) {
  const Call call{*rc::gen::element(Collective::all_reduce, Collective::all_gather)};
  const auto stretch = [&](std::uint32_t new_salt, std::uint32_t rank, std::uint64_t shift) {
    Pattern pattern = bench::pattern_for(call, 8, new_salt);
    pattern.rank = rank;
    return std::pair{pattern.bits_at<std::uint32_t>(index + shift),
                     pattern.bits_at<std::uint32_t>(index + shift + 1)};
  };
  std::set stretches{stretch(salt + 1, 0, 0), stretch(salt, 0, 1), stretch(salt, 0, std::uint64_t{1} << 32U)};
  for (std::uint32_t rank = 0; rank < 8; ++rank) stretches.insert(stretch(salt, rank, 0));
  RC_ASSERT(stretches.size() == 11U);
}

TEST(Operations, RotateThroughTheBuffersAndPlaceSharesByRank) {
  const auto operation = [](std::uint64_t number) {
    return bench::make_operation({{Collective::all_gather}, 1024, Placement::in_place, Launch::eager},
                                 {2, 2, 4}, {2500, 1}, 1, number);
  };
  EXPECT_EQ(operation(0).input, (bench::Region{bench::Buffer::receive, 4 + 768, 256}));
  EXPECT_EQ(operation(1).output.offset, 4U + 1024);
  EXPECT_EQ(operation(2).output.offset, 4U);
}

RC_GTEST_PROP(Transfers, AHypercubeOfAnySizeLeavesEveryShareEverywhere, ()) {
  const int ranks = *rc::gen::inRange(1, 40);
  const Workload workload{
      {Collective::hypercube, Datatype::int8}, static_cast<Bytes>(ranks), Placement::in_place, Launch::eager};
  std::vector<std::set<Bytes>> shares(workload.bytes);
  for (Bytes rank = 0; rank < workload.bytes; ++rank) shares[rank] = {rank};
  for (int step = 0; step < bench::transfer_steps(Collective::hypercube, ranks); ++step) {
    std::array<std::set<std::tuple<int, int, Bytes, Bytes>>, 2> posted;
    auto next = shares;
    for (int rank = 0; rank < ranks; ++rank) {
      const auto operation = bench::make_operation(workload, {rank, 1, ranks}, {workload.bytes}, 0, 0);
      for (const auto& [sends, peer, region] : bench::transfers_of(workload.call, operation, ranks, step)) {
        posted.at(sends ? 0 : 1)
            .emplace(sends ? rank : peer, sends ? peer : rank, region.offset, region.bytes);
        for (Bytes share = region.offset; sends && share < region.offset + region.bytes; ++share) {
          RC_ASSERT(shares.at(static_cast<std::size_t>(rank)).contains(share));
          next.at(static_cast<std::size_t>(peer)).insert(share);
        }
      }
    }
    RC_ASSERT(posted[0] == posted[1]);
    shares = next;
  }
  for (const auto& own : shares) RC_ASSERT(own.size() == workload.bytes);
}

/// Each operation takes as long as its script says, on a clock of its own, and each event `event_us`.
class ScriptedBackend final : public IdleBackend {
 public:
  ScriptedBackend(std::function<double(int events, int operation)> script, double event_us)
      : script_(std::move(script)), event_us_(event_us) {}
  void enqueue(const Call& /*call*/, std::span<const bench::Operation> /*operations*/) override {
    now_us_ += script_(static_cast<int>(events_us_.size()), operations_++);
  }
  void record_event() override { events_us_.push_back(now_us_ += event_us_); }
  std::vector<Seconds> collect_elapsed() override {
    std::vector<Seconds> elapsed;
    for (std::size_t i = 1; i < events_us_.size(); ++i)
      elapsed.emplace_back((events_us_[i] - events_us_[i - 1]) / 1e6);
    events_us_.clear();
    return elapsed;
  }

 private:
  std::function<double(int, int)> script_;
  double event_us_;
  double now_us_ = 0;
  int operations_ = 0;
  std::vector<double> events_us_;
};

/// Measures a point on two ranks, whose operations take as many µs as the script says.
Point scripted_point(const std::function<double(int rank, int events, int operation)>& script,
                     double event_us = 0) {
  bench::Watchdog watchdog(Seconds(100), false, {});
  const bootstrap::World solo = bootstrap::join_world({}, {});
  Point first;
  bootstrap::run_threads(*solo.processes, 2, [&](bootstrap::RankGroup& threads, int rank) {
    ScriptedBackend backend([&](int events, int operation) { return script(rank, events, operation); },
                            event_us);
    bench::LoopRunner runner(backend, {rank, 1, 2}, threads, watchdog.add_slot());
    runner.allocate({kMiB});
    const Workload workload{{}, kKiB, Placement::in_place, Launch::eager};
    Point point;
    bench::time_adaptive(runner, workload, {}, Seconds(1e-5), point);
    point.single = bench::time_singles(runner, workload, 1000);
    if (rank == 0) first = point;
  });
  return first;
}

TEST(Counting, GivesTheBusierDirectionAndSurvivesAWrap) {
  bench::Watchdog watchdog(Seconds(100), false, {});
  ScriptedBackend backend([](int /*events*/, int /*operation*/) { return 1; }, 0);
  const bootstrap::World solo = bootstrap::join_world({}, {});
  bench::LoopRunner runner(backend, {}, *solo.processes, watchdog.add_slot());
  runner.allocate({kGiB});
  const auto count = [&](Bytes bytes) {
    std::uint64_t reads = 0;
    Point point{.time_us = 1000};
    bench::count_traffic(
        runner, {{}, bytes, Placement::in_place, Launch::eager},
        [&](const std::string& /*gpu*/) {
          const ByteCounter wrapping{(0xFFFFFF00 + (reads * 2'000'000)) % (std::uint64_t{1} << 32U), 1, true};
          const LinkCounters counters{{ByteCounter{reads * 1000, 1000}, ByteCounter{reads * 6000, 1000}},
                                      {wrapping, wrapping}};
          ++reads;
          return counters;
        },
        point);
    return point;
  };
  EXPECT_EQ(count(256 * kMiB).counted_nvlink_gbs, 3);
  EXPECT_EQ(count(256 * kMiB).counted_pcie_gbs, 1);
  EXPECT_EQ(count(kGiB).counted_pcie_gbs, std::nullopt);
}

TEST(Counting, ReadsAllLinksOfTheNamedGpuInTheWidthThatNvmlStates) {
  // Once loaded, it answers to the real library's name.
  ASSERT_TRUE(SharedLibrary(built("stand_ins/libnvidia-ml.so.1")));
  const LinkCounters counters = system::read_link_counters("GPU-2");
  EXPECT_THAT(counters.nvlink[0], testing::Optional(testing::FieldsAre((4 * kGiB) + 36, kKiB, false)));
  EXPECT_THAT(counters.pcie[0], testing::Optional(testing::FieldsAre(2, 1, true)));
  EXPECT_FALSE(counters.nvlink[1].has_value());
  EXPECT_FALSE(system::read_link_counters("GPU-3").nvlink[0].has_value());
}

TEST(Timing, ABatchTakesAsLongAsItsSlowestRank) {
  EXPECT_NEAR(
      scripted_point([](int rank, int /*events*/, int /*operation*/) { return rank == 0 ? 10 : 30; }).time_us,
      30, 1e-6);
}

TEST(Timing, RanksThatTakeTurnsAtFinishingFirstDoNotReadSlow) {
  const auto script = [](int rank, int events, int /*operation*/) {
    return 20 + (((events + rank) % 2 == 1 ? 1 : -1) * (events == 1 ? 1 : 2));
  };
  EXPECT_NEAR(scripted_point(script).time_us, 20, 1e-6);
}

TEST(Timing, TailsShowARareSpikeOnOneRankAndTheCostOfTheMarks) {
  const auto script = [](int rank, int /*events*/, int operation) {
    return rank == 1 && operation % 500 == 250 ? 900 : 10;
  };
  const Tails tails = scripted_point(script, 2).single.value();
  EXPECT_NEAR(tails.p50_us, 12, 1e-6);
  EXPECT_NEAR(tails.p99_us.value(), 12, 1e-6);
  EXPECT_NEAR(tails.max_us, 902, 1e-6);
  EXPECT_NEAR(tails.cost_us, 2, 0.06);
}

}  // namespace
}  // namespace commroof::test
