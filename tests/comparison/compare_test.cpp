#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "comparison/gate.hpp"
#include "comparison/stability.hpp"
#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

using comparison::Direction;

/// Each process has a level of its own, each size some jitter, and one point in twenty a spike with a Pareto
/// tail.
struct Noise {
  const char* name;
  int sizes;
  double drift;
  double jitter;
  double disturbed_processes = 0;  ///< The share that a spike hits as a whole.

  [[nodiscard]] comparison::RepeatTimesBySize sample(std::mt19937& random, int processes,
                                                     double factor) const {
    std::normal_distribution<double> normal;
    std::uniform_real_distribution<double> uniform;
    const auto spike = [&](double chance) {
      return uniform(random) < chance ? std::pow(1 - uniform(random), -1 / 1.5) : 1;
    };
    comparison::RepeatTimesBySize times;
    for (int process = 0; process < processes; ++process) {
      const double level = factor * std::exp(drift * normal(random)) * spike(disturbed_processes);
      for (int i = 0; i < sizes; ++i) {
        const Bytes bytes = Bytes{8} << static_cast<unsigned>(i);
        times[bytes].push_back((10 + static_cast<double>(bytes) / 1e5) * level *
                               std::exp(jitter * normal(random)) * spike(0.05));
      }
    }
    return times;
  }

  /// Returns in how many of 1,000 trials `counts` accepts the verdict.
  [[nodiscard]] int count(int processes, double factor, const std::function<bool(Direction)>& counts) const {
    std::mt19937 random(static_cast<unsigned>(sizes + processes));
    int found = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      const auto a = sample(random, processes, 1);
      found += counts(comparison::changes_between(a, sample(random, processes, factor)).direction) ? 1 : 0;
    }
    std::cout << fmt::format("{}: {} processes, times {}: {} of 1000\n", name, processes, factor, found);
    return found;
  }
};

class Simulated : public ::testing::TestWithParam<Noise> {};

TEST_P(Simulated, IdenticalSetupsAreSeldomCalledDifferent) {
  for (const int processes : {3, 5, kUsualRepeats})
    EXPECT_LE(
        GetParam().count(processes, 1, [](Direction direction) { return direction <= Direction::mixed; }),
        50);
}

TEST_P(Simulated, AChangeOfAFifthIsNearlyAlwaysFound) {
  EXPECT_GE(GetParam().count(kUsualRepeats, 1.2,
                             [](Direction direction) { return direction == Direction::slower; }),
            900);
  EXPECT_GE(GetParam().count(kUsualRepeats, 0.8,
                             [](Direction direction) { return direction == Direction::faster; }),
            900);
}

INSTANTIATE_TEST_SUITE_P(Noises, Simulated,
                         ::testing::Values(Noise{"sweep", 31, 0.08, 0.02},
                                           Noise{"drift_by_size", 31, 0, 0.08},
                                           Noise{"one_size", 1, 0.08, 0.01},
                                           Noise{"disturbed_processes", 12, 0.08, 0.02, 0.05}),
                         [](const auto& instance) { return instance.param.name; });

TEST(SweepChanges, TwoScatteredProcessesASideShowNeitherAChangeNorItsAbsence) {
  EXPECT_EQ(comparison::changes_between({{kKiB, {25, 38}}}, {{kKiB, {12, 13}}}).direction,
            Direction::unknown_noise);
}

class CompareCommand : public InFolder {
 protected:
  static commroof::Run run_with(const std::function<double(Bytes)>& factor, int pid,
                                const char* version = "2.28.9") {
    commroof::Run run{.collective = Collective::all_reduce,
                      .ranks = 2,
                      .library = {"NCCL", version},
                      .complete = true,
                      .devices = {{.host = "a", .pid = pid}}};
    for (Bytes bytes = kKiB; bytes <= kGiB; bytes *= 4)
      run.points.push_back(
          {.bytes = bytes,
           .time_us = (10 + static_cast<double>(bytes) / 1e5) * factor(bytes) * (1 + 0.002 * pid),
           .choice = {"RING", "LL"}});
    return run;
  }

  void write_side(
      const std::string& folder, int processes, const std::function<double(Bytes)>& factor,
      const std::function<void(commroof::Run&)>& change = [](commroof::Run&) {}) {
    for (int pid = 1; pid <= processes; ++pid) {
      Result result{.runs = {run_with(factor, pid)}};
      change(result.runs[0]);
      write(fmt::format("{}/{}.json", folder, pid), result_to_json(result));
    }
  }

  nlohmann::json compared(const std::string& arguments) {
    return nlohmann::json::parse(shell("commroof compare --json " + arguments).out);
  }
  std::string verdict(const std::string& arguments) { return compared(arguments).at("verdict"); }

  static double unchanged(Bytes /*bytes*/) { return 1; }
};

TEST_F(CompareCommand, GivesEachVerdictAndSaysWhatElseDiffers) {
  write_side("a", 5, unchanged);
  write_side("same", 5, [](Bytes) { return 1.001; });
  write_side(
      "mixed", 5, [](Bytes bytes) { return bytes <= 64 * kKiB ? 0.8 : 1.1; },
      [](commroof::Run& run) {
        run.library.version = "2.30.7";
        run.settings = {{"NCCL_ALGO", "Tree", "environment"}};
        run.points[0].choice.algorithm = run.points[1].choice.algorithm = "TREE";
      });
  write_side("slow", 5, [](Bytes bytes) { return bytes == 4 * kMiB ? 1.3 : 1; });
  EXPECT_EQ(verdict("a same"), "no-difference");
  EXPECT_EQ(verdict("a slow"), "slower");
  EXPECT_EQ(verdict("slow a"), "faster");
  EXPECT_EQ(verdict("a mixed"), "mixed");
  const auto json = compared("a mixed");
  EXPECT_EQ(json.at("circumstances").front(),
            R"({"name": "library", "a": "NCCL 2.28.9", "b": "NCCL 2.30.7"})"_json);
  EXPECT_EQ(json.at("circumstances").back(), R"({"name": "NCCL_ALGO", "a": "unset", "b": "Tree"})"_json);
  EXPECT_EQ(json.at("series").at(0).at("choices"),
            R"([{"name": "1 KiB to 4 KiB", "a": "RING LL", "b": "TREE LL"}])"_json);
  expect_snapshot("compare_mixed.txt", shell("commroof compare a mixed --fail-over 5%").out);
}

TEST_F(CompareCommand, CyclesOfOneProcessAndCopiesOfAFileAreOnePieceOfEvidence) {
  write("a.json",
        result_to_json({.runs = {run_with(unchanged, 1), run_with([](Bytes) { return 1.001; }, 1)}}));
  write_side("b", 1, [](Bytes) { return 1.08; });
  const Outcome outcome = shell("cp b/1.json b/copy.json; commroof compare a.json b");
  EXPECT_EQ(outcome.code, 0);
  EXPECT_THAT(unwrapped(outcome.out),
              AllOf(HasSubstr("unknown-noise"), HasSubstr("+7.9%"), HasSubstr("2.28.9")));
  const auto series = compared("a.json b").at("series").at(0);
  EXPECT_EQ(series.at("a_processes"), 1);
  EXPECT_EQ(series.at("b_processes"), 1);
}

TEST_F(CompareCommand, AGateFailsOnlyOnASlowdownOverItsLimitOrABrokenRun) {
  write_side("a", 5, unchanged);
  write_side("b", 5, [](Bytes bytes) { return bytes >= 16 * kMiB ? 1.08 : 0.5; });
  write_side("wrong", 5, unchanged, [](commroof::Run& run) { run.points[2].wrong = 1; });
  write_side("spike", 1, [](Bytes bytes) { return bytes == 4 * kKiB ? 3 : 1; });
  EXPECT_EQ(shell("commroof compare a b").code, 0);
  EXPECT_EQ(shell("commroof compare a b --fail-over 10%").code, 0);
  EXPECT_EQ(shell("commroof compare a b --fail-over 5%").code, 1);
  EXPECT_THAT(compared("a b --fail-over 5%").at("gate").at("failures").get<Strings>(),
              ElementsAre(AllOf(HasSubstr("8.0%"), HasSubstr("16 MiB to 1 GiB"))));
  EXPECT_EQ(shell("commroof compare a wrong --fail-over 5").code, 1);
  const Outcome ungated = shell("commroof compare a wrong");
  EXPECT_EQ(ungated.code, 1);
  EXPECT_THAT(ungated.out, testing::StartsWith("Verdict: wrong-results"));
  EXPECT_THAT(shell("commroof compare a/1.json spike --fail-over 5 --json").out, HasSubstr(R"("undecided")"));
  EXPECT_EQ(shell("commroof compare a/1.json b/1.json --fail-over 5").code, 1);
}

TEST_F(CompareCommand, NoShortOrMissingSweepHidesARegressionFromTheGate) {
  const auto slow_when_large = [](Bytes bytes) { return bytes >= 64 * kMiB ? 2 : 1; };
  write_side("a", 6, unchanged);
  write_side("one_short", 6, slow_when_large, [](commroof::Run& run) {
    if (run.devices[0].pid == 1) run.points.resize(7);
  });
  write_side("all_short", 6, unchanged, [](commroof::Run& run) { run.points.resize(7); });
  write_side("coarse", 6, unchanged, [](commroof::Run& run) { run.points.erase(run.points.begin() + 1); });
  EXPECT_EQ(verdict("a one_short"), "slower");
  EXPECT_EQ(verdict("one_short a"), "faster");
  EXPECT_EQ(shell("commroof compare a all_short --fail-over 5%").code, 1);
  EXPECT_THAT(compared("a all_short").at("defects_of_b").get<Strings>(),
              ElementsAre(AllOf(HasSubstr(" 4 "), HasSubstr("16 MiB to 1 GiB"))));
  EXPECT_EQ(shell("commroof compare all_short a --fail-over 5%").code, 0);
  EXPECT_EQ(shell("commroof compare a coarse --fail-over 5%").code, 0);
}

TEST(Gate, SlowSizesInARowStopItWithOneProcessASide) {
  const auto side = [](int slow_sizes) {
    commroof::Run run{.collective = Collective::all_reduce, .ranks = 2, .complete = true};
    for (int i = 0; i < 10; ++i)
      run.points.push_back(
          {.bytes = (16 * kMiB) << static_cast<unsigned>(i), .time_us = i < 10 - slow_sizes ? 1e6 : 1.9e6});
    return Result{.runs = {run}};
  };
  EXPECT_THAT(comparison::apply_gate(comparison::compare(side(0), side(0)), 0.05).failures, IsEmpty());
  EXPECT_THAT(comparison::apply_gate(comparison::compare(side(0), side(3)), 0.05).failures,
              ElementsAre(HasSubstr("2 GiB to 8 GiB")));
}

TEST_F(CompareCommand, MatchesRoundedSizesAndCountsSlowProcesses) {
  write_side("a", 6, unchanged);
  write_side("b", 6, unchanged, [](commroof::Run& run) {
    for (Point& point : run.points) {
      point.bytes -= 8;
      if (run.devices[0].pid <= 2) point.time_us *= 3;
    }
  });
  const auto json = compared("a b");
  EXPECT_EQ(json.at("series").at(0).at("sizes").size(), 11);
  EXPECT_THAT(json.at("remarks").get<Strings>(),
              ::testing::Contains(::testing::ContainsRegex("^0 .* 6 .* 2 .* 6 ")));
}

TEST_F(CompareCommand, NamesTheCommonVersionOnlyIfEachSideHasJustOne) {
  write_side("a", 4, unchanged, [](commroof::Run& run) {
    run.library.version = fmt::format("2.{}.0", run.devices[0].pid.value() % 2);
  });
  EXPECT_THAT(unwrapped(shell("commroof compare a a").out),
              AllOf(HasSubstr("library"), Not(HasSubstr("version is the same"))));
  write_side("one", 4, unchanged);
  EXPECT_THAT(unwrapped(shell("commroof compare one one").out), HasSubstr("version is the same"));
}

TEST_F(CompareCommand, SidesWithNothingInCommonAreRefused) {
  write_side("a", 1, unchanged);
  write_side("b", 1, unchanged, [](commroof::Run& run) { run.collective = Collective::all_gather; });
  const Outcome outcome = shell("commroof compare a b");
  EXPECT_EQ(outcome.code, 2);
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex(" A .*all_reduce.* B .*all_gather"));
  EXPECT_EQ(shell("commroof compare a").code, 2);
}

/// Twelve repeats, of which every third ran beside other work.
comparison::Stability stability_with(const std::function<double(int repeat, int size)>& factor) {
  Run run;
  for (int repeat = 0; repeat < 12; ++repeat)
    run.repeats.push_back({10.0 * repeat, 0, repeat % 3 == 1 ? 1 : 0});
  for (int size = 0; size < 8; ++size) {
    Point& point = run.points.emplace_back(Point{.bytes = kKiB << static_cast<unsigned>(size)});
    for (int repeat = 0; repeat < 12; ++repeat)
      point.repeats_us.push_back((20 + 0.1 * ((repeat * 7) % 5)) * factor(repeat, size));
  }
  return comparison::stability_of(run).value();
}

TEST(Stability, TellsDriftTheLibraryJitterAndLoadApart) {
  const auto drifting = stability_with([](int repeat, int /*size*/) { return 1 + 0.01 * repeat; });
  EXPECT_TRUE(drifting.drift->is_real() && drifting.spiked.empty() && !drifting.of_load->is_real());
  const auto of_library = stability_with([](int /*repeat*/, int size) { return size == 3 ? 2 : 1; });
  EXPECT_THAT(of_library.recurring, ElementsAre(8 * kKiB));
  EXPECT_TRUE(of_library.spiked.empty() && !of_library.drift->is_real());
  const auto jittery = stability_with([](int repeat, int size) { return size == repeat % 8 ? 2 : 1; });
  EXPECT_TRUE(jittery.recurring.empty() && jittery.spiked.size() == 8 && !jittery.of_load->is_real());
  EXPECT_TRUE(
      stability_with([](int repeat, int /*size*/) { return repeat % 3 == 1 ? 1.5 : 1; }).of_load->is_real());
}

}  // namespace
}  // namespace commroof::test
