#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "stats/line_fit.hpp"
#include "stats/quantiles.hpp"
#include "stats/stopping_rule.hpp"

namespace commroof::stats {
namespace {

std::vector<double> one_to(std::size_t count) {
  std::vector<double> values(count);
  std::iota(values.rbegin(), values.rend(), 1.0);
  return values;
}

TEST(Median, OfAnEvenCountIsTheMeanOfTheMiddleTwo) { EXPECT_EQ(median({9, 1, 4, 2}), 3); }

TEST(MedianInterval, UsesTheOrderStatisticsOfTheBinomialTable) {
  EXPECT_FALSE(median_interval(one_to(5)).has_value());
  for (const auto& [count, low] : {std::pair{6U, 1U}, {12U, 3U}, {20U, 6U}, {100U, 40U}, {10000U, 4902U}}) {
    EXPECT_EQ(median_interval(one_to(count))->low, low);
    EXPECT_EQ(median_interval(one_to(count))->high, count + 1 - low);
  }
}

TEST(StoppingRule, StopsWhenTightOrOutOfTimeButGivesSlowOperationsTwelveSamples) {
  const StoppingRule rule;
  EXPECT_TRUE(rule.is_met(std::vector(6, 1e-5), 1));
  EXPECT_FALSE(rule.is_met(std::vector(5, 1e-5), 1));
  EXPECT_FALSE(rule.is_met(one_to(11), 1));
  EXPECT_TRUE(rule.is_met(one_to(12), 1));
}

TEST(StoppingRule, KeepsTheIntervalsCoverageDespiteStoppingEarly) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  constexpr int kTrials = 1000;
  for (const double spread : {0.002, 0.005, 0.03}) {
    std::cauchy_distribution<double> noise(0, spread);
    int covered = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::vector<double> samples;
      while (!StoppingRule{}.is_met(samples, 10)) {
        for (std::size_t i = 0; i < kMinSamplesForInterval; ++i)
          samples.push_back(1e-4 * (1 + std::clamp(noise(random), -0.5, 50.0)));
      }
      const Interval interval = median_interval(samples).value();
      covered += interval.low <= 1e-4 && 1e-4 <= interval.high ? 1 : 0;
    }
    EXPECT_GE(covered, 0.93 * kTrials) << spread;
  }
}

TEST(LineFit, WeighsSmallValuesAsMuchAsLargeOnes) {
  // The last value is 1% off. A plain fit would push the intercept far below zero.
  const Line line = fit_line_relative({{0, 10}, {10, 20}, {1e6, 1e6}, {1e9, 1.01e9}}).value();
  EXPECT_NEAR(line.intercept, 10, 0.05);
  EXPECT_NEAR(line.slope, 1.005, 0.002);
  EXPECT_FALSE(fit_line_relative({{5, 1}, {5, 2}}).has_value());
}

}  // namespace
}  // namespace commroof::stats
