#include "plugins/recorder/schedule.hpp"

#include <set>

#include "support/property.hpp"

namespace commroof::test {
namespace {

constexpr recorder::Nanos kSecond = 1000 * recorder::kMillisecond;
constexpr recorder::Schedule::Limits kDefaultLimits{0, 15 * kSecond, 60 * kSecond, 100'000};

/// The tenths of a second in which a process records, counted from `begin` on the wall clock.
std::set<std::int64_t> recorded_tenths(recorder::Schedule::Limits limits, std::int64_t begin,
                                       std::int64_t end, const auto& kernels_in) {
  recorder::Schedule schedule(limits, begin * kSecond / 10);
  std::set<std::int64_t> tenths;
  for (std::int64_t tenth = begin, kernels = 0; tenth < end; ++tenth) {
    const bool is_on = schedule.should_record(tenth * kSecond / 10, kernels);
    kernels = is_on ? kernels_in(tenth) : 0;
    if (is_on) tenths.insert(tenth);
  }
  return tenths;
}

RC_GTEST_PROP(RecorderSchedule, RanksThatStartAndWorkDifferentlyAllRecordAsEachMinuteBegins, ()) {
  const std::int64_t begin = *rc::gen::inRange(1, 6000);
  const int kernels = *rc::gen::inRange(0, 20'000);
  const auto tenths = recorded_tenths(kDefaultLimits, begin, 12'000, [&](std::int64_t) { return kernels; });
  for (std::int64_t minute = 6000; minute < 12'000; minute += 600) RC_ASSERT(tenths.contains(minute));
}

TEST(RecorderSchedule, ABusyJobIsRecordedBrieflyButEvenAfterALongStartUp) {
  const auto tenths = recorded_tenths(kDefaultLimits, 1, 12'000,
                                      [](std::int64_t tenth) { return tenth < 6013 ? 0 : 10'000; });
  EXPECT_TRUE(tenths.contains(6013));
  EXPECT_LE(std::distance(tenths.lower_bound(6013), tenths.lower_bound(6613)), 50);
  EXPECT_EQ(std::distance(tenths.lower_bound(11'400), tenths.end()), 10);
}

TEST(RecorderSchedule, ASlowJobGetsWholeWindowsAfterItsDelay) {
  recorder::Schedule::Limits limits = kDefaultLimits;
  limits.delay = 100 * kSecond;
  const auto tenths = recorded_tenths(limits, 1, 12'000, [](std::int64_t) { return 10; });
  EXPECT_EQ(*tenths.begin(), 1001);
  EXPECT_EQ(std::distance(tenths.lower_bound(11'400), tenths.end()), 150);
}

}  // namespace
}  // namespace commroof::test
