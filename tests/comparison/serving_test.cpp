// Comparing serving results.

#include <nlohmann/json.hpp>
#include <random>

#include "comparison/serving_comparison.hpp"
#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

class CompareServers : public InFolder {
 protected:
  /// Writes five repeats of nearly equal throughput. TTFT and TPOT are whole milliseconds.
  void write_repeats(const std::string& name, const char* ttft, const char* tpot) {
    std::string text = "concurrency,tok_s,ttft_p50_ms,tpot_p50_ms\n";
    for (int i = 0; i < 5; ++i) text += fmt::format("8,40{0},{1}.0{0},{2}.0{0}\n", i, ttft, tpot);
    write(name, text);
  }

  nlohmann::json gated(const std::string& sides) {
    return nlohmann::json::parse(shell("commroof compare --json --fail-over 5% " + sides).out);
  }
  Strings gate_failures(const std::string& sides) {
    return gated(sides).at("gate").at("failures").get<Strings>();
  }
};

TEST_F(CompareServers, OneReadingASideClaimsNoGain) {
  write("a.csv", "concurrency,tok_s\n1,81.4\n2,133.1\n4,236.3\n8,413.1\n");
  write("b.csv", "Concurrent requests;Tokens/s\n1;81,9\n2;133,9\n4;235,2\n8;411,0\n");
  const Outcome outcome = shell("commroof compare a.csv b.csv --fail-over 2%");
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("Verdict: unknown-noise"), HasSubstr("81.9"), Not(HasSubstr("faster"))));
}

TEST_F(CompareServers, TheTimeToTheFirstTextStandsInForAnUnknownTtft) {
  for (const auto& [name, first_ms] : {std::pair{"a.json", 200.0}, {"b.json", 300.0}}) {
    ServingRun run;
    for (const int repeat : {0, 1, 2})
      run.points.push_back(
          {.concurrency = 8, .tok_s = 400 + repeat, .first_text = Durations{first_ms + repeat}});
    write(name, result_to_json({.serving = {run}}));
  }
  const Outcome outcome = shell("commroof compare a.json b.json --fail-over 5% --json");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("first_text_ms"));
}

TEST_F(CompareServers, RepeatsShowARealLossAndFailTheGate) {
  write("a.csv", "concurrency,failed,tok_s\n8,0,400\n8,0,404\n8,0,398\n8,0,401\n8,3,90\n");
  write("b.csv", "concurrency,failed,tok_s\n8,0,350\n8,0,352\n8,0,349\n8,0,353\n");
  const Outcome outcome = shell("commroof compare a.csv b.csv --fail-over 5%");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_EQ(gated("a.csv b.csv").at("verdict"), "slower");
  EXPECT_THAT(gated("a.csv b.csv").at("remarks").get<Strings>(),
              ::testing::Contains(HasSubstr("3 requests")));
  EXPECT_EQ(gated("b.csv a.csv").at("verdict"), "faster");
  EXPECT_THAT(gate_failures("b.csv a.csv"), ElementsAre(HasSubstr("3 requests")));
}

TEST_F(CompareServers, FailuresAreNotLostBehindTheVerdict) {
  write("a.csv", "concurrency,failed,tok_s,ttft_p50_ms\n8,0,400,100\n");
  write("b.csv", "concurrency,failed,tok_s,ttft_p50_ms,mood\n8,200,400,2000,bad\n");
  const Outcome outcome = shell("commroof compare a.csv b.csv --fail-over 5%");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(unwrapped(outcome.out),
              AllOf(HasSubstr("200 requests"), HasSubstr("b.csv:1"), HasSubstr("'mood'")));
  EXPECT_THAT(gated("a.csv b.csv").at("levels"), IsEmpty());
  EXPECT_THAT(unwrapped(shell("commroof compare a.csv b.csv").out), HasSubstr("200 requests"));
}

TEST_F(CompareServers, OtherLengthsOrCollectivesAreNotCompared) {
  write("a.csv", "concurrency,ok,input_tokens,output_tokens,tok_s\n8,10,1000,1000,400\n");
  write("b.csv", "concurrency,ok,input_tokens,output_tokens,tok_s\n8,10,80000,1000,100\n");
  write("nccl.log", sample("all_reduce.log"));
  for (const auto& [other, fact] :
       {std::pair{"b.csv", "8000 tokens"}, std::pair{"nccl.log", "collectives"}}) {
    const Outcome outcome = shell(fmt::format("commroof compare a.csv {}", other));
    EXPECT_EQ(outcome.code, 2);
    EXPECT_THAT(unwrapped(outcome.err), HasSubstr(fact));
  }
}

TEST_F(CompareServers, TheGateJudgesTtftAndTpotBesideThroughput) {
  write_repeats("a.csv", "11", "4");
  write_repeats("ttft.csv", "61", "3");
  write_repeats("tpot.csv", "11", "5");
  EXPECT_EQ(shell("commroof compare a.csv a.csv --fail-over 5%").code, 0);
  const Outcome outcome = shell("commroof compare a.csv ttft.csv --fail-over 5%");
  EXPECT_EQ(outcome.code, 1);
  expect_snapshot("compare_serving.txt", outcome.out);
  EXPECT_THAT(gate_failures("a.csv ttft.csv"), ElementsAre(AllOf(HasSubstr("TTFT"), HasSubstr("454%"))));
  const auto json = gated("a.csv tpot.csv");
  EXPECT_EQ(json.at("verdict"), "slower");
  EXPECT_EQ(json.at("gate").at("outcome"), "failed");
  EXPECT_EQ(json.at("levels").size(), 1);
  EXPECT_EQ(json.at("latencies").at(1).at("measure"), "tpot_ms");
}

TEST_F(CompareServers, AFigureThatOnlyAHasSupportsNoPass) {
  write("a.csv", "concurrency,tok_s,ttft_p50_ms,tpot_p50_ms\n8,400,100,10\n");
  for (const auto& [row, figure] : {std::pair{"8,,100,10", "throughput"}, std::pair{"8,400,,10", "TTFT"},
                                    std::pair{"8,400,100,", "TPOT"}}) {
    write("b.csv", fmt::format("concurrency,tok_s,ttft_p50_ms,tpot_p50_ms\n{}\n", row));
    EXPECT_EQ(gated("a.csv b.csv").at("gate").at("outcome"), "failed");
    EXPECT_THAT(gate_failures("a.csv b.csv"),
                ElementsAre(AllOf(HasSubstr("concurrency 8"), HasSubstr(figure))));
    EXPECT_EQ(shell("commroof compare b.csv a.csv --fail-over 5%").code, 0);
  }
}

TEST_F(CompareServers, ScatteredRepeatsLeaveTheGateUndecided) {
  write("a.csv", "concurrency,tok_s\n8,300\n8,400\n8,500\n");
  write("b.csv", "concurrency,tok_s\n8,310\n8,390\n8,505\n");
  const Outcome outcome = shell("commroof compare a.csv b.csv --fail-over 5%");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_EQ(gated("a.csv b.csv").at("gate").at("outcome"), "undecided");
  EXPECT_GT(gated("a.csv b.csv").at("gate").at("runs_needed"), 3);
}

TEST_F(CompareServers, TheGateJudgesServersBesideCollectives) {
  for (const char* side : {"a", "b"}) write(fmt::format("{}/nccl.log", side), sample("all_reduce.log"));
  write_repeats("a/load.csv", "11", "4");
  write_repeats("b/load.csv", "61", "4");
  EXPECT_EQ(shell("commroof compare a b --fail-over 5%").code, 1);
  EXPECT_EQ(shell("commroof compare b a --fail-over 5%").code, 0);
}

TEST(ServingComparisons, KeepModelsApart) {
  const auto serve = [](double factor) {
    Result result;
    for (const auto& [model, tok_s] : {std::pair{"small", 900.0}, std::pair{"large", 200.0}}) {
      ServingRun& run = result.serving.emplace_back(ServingRun{.model = model});
      for (const double noise : {0.99, 1.0, 1.01})
        run.points.push_back({.concurrency = 8, .tok_s = tok_s * factor * noise});
    }
    return result;
  };
  const comparison::ServingComparison comparison = comparison::compare_serving(serve(1), serve(0.8));
  EXPECT_EQ(comparison.verdict, comparison::Direction::slower);
  EXPECT_EQ(comparison.levels.size(), 2);
}

TEST(ServingComparisons, SeldomCallIdenticalServersDifferent) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> noise(0, 0.03);
  const auto measure = [&] {
    Result result{.serving = {{}}};
    for (int repeat = 0; repeat < 5; ++repeat) {
      const double drift = noise(random);
      for (const int level : {1, 2, 4, 8})
        result.serving[0].points.push_back(
            {.concurrency = level, .tok_s = 80 * level * drift * noise(random)});
    }
    return result;
  };
  int different = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Result a = measure();
    different +=
        comparison::compare_serving(a, measure()).verdict == comparison::Direction::no_difference ? 0 : 1;
  }
  EXPECT_LE(different, 50);
}

TEST_F(CompareServers, ASlowMinorityOfRequestsFailsTheGateAndAnUnknownFigureIsNamed) {
  write("a.csv", "concurrency,tok_s,ttft_p50_ms,ttft_mean_ms\n8,400,50,52\n8,401,50,53\n8,402,51,52\n");
  write("b.csv", "concurrency,tok_s,ttft_p50_ms,ttft_mean_ms\n8,400,50,78\n8,401,50,77\n8,402,51,79\n");
  const Outcome outcome = shell("commroof compare a.csv b.csv --fail-over 5%");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("mean TTFT"));
  EXPECT_THAT(gated("a.csv b.csv").at("remarks").get<Strings>(), ElementsAre(HasSubstr("TPOT")));
}

}  // namespace
}  // namespace commroof::test
