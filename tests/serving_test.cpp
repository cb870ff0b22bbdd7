// Serving results of other tools, and comparing them.

#include <random>

#include "analysis/serving_comparison.hpp"
#include "core/error.hpp"
#include "core/result_json.hpp"
#include "report/csv.hpp"
#include "support/process.hpp"
#include "support/reading.hpp"

namespace commroof::test {
namespace {

/// Concurrency, rate, ok, failed, tokens/s and the medians; -1 for the unknown.
std::vector<std::vector<double>> serving_figures(const Result& result) {
  std::vector<std::vector<double>> rows;
  for (const ServingRun& run : result.serving) {
    for (const ServingPoint& point : run.points) {
      rows.push_back({1.0 * point.concurrency.value_or(-1), point.request_rate.value_or(-1),
                      1.0 * point.ok.value_or(-1), 1.0 * point.failed.value_or(-1),
                      point.tok_s.value_or(-1)});
      for (const DurationKind& kind : kDurationKinds)
        rows.back().push_back((point.*kind.member).p50_ms.value_or(-1));
    }
  }
  return rows;
}

TEST(ServingResults, AreReadFromTheTextOfVllmAndSglang) {
  EXPECT_THAT(serving_figures(read_text(sample("vllm-serving.log"))),
              ElementsAre(ElementsAre(4, -1, 38, 2, 304, -1, 101.5, 12.5, -1),
                          ElementsAre(16, -1, 160, -1, 800, 3901.25, -1, -1, 18.25)));
}

TEST(ServingResults, AreReadFromJsonLinesWithoutTheServersKey) {
  const Result result = read_text(sample("serving.jsonl"));
  EXPECT_THAT(serving_figures(result), ElementsAre(ElementsAre(8, -1, 50, -1, 500, 3150.5, -1, 15.25, -1),
                                                   ElementsAre(-1, 2, 50, -1, 400, 3050.5, -1, 15, -1)));
  EXPECT_THAT(result_to_json(result), Not(HasSubstr("sk-hush")));
}

TEST(ServingResults, OfVllmsJsonCountTheRequestsThatNeverCompleted) {
  const Result result = read_text(R"({"model_id": "org/m", "num_prompts": 10, "request_rate": "inf",
      "max_concurrency": 2, "completed": 9, "output_throughput": 90.5, "itls": [[1, 2], [3]]})");
  EXPECT_THAT(serving_figures(result), ElementsAre(ElementsAre(2, -1, 9, 1, 90.5, -1, -1, -1, -1)));
  EXPECT_EQ(result.serving.at(0).model, "org/m");
}

TEST(ServingResults, SurviveJsonCsvAPrefixAndWindows) {
  for (const std::string& text : {sample("vllm-serving.log"), sample("serving.jsonl")}) {
    const Result result = read_text(text);
    for (const std::string& saved :
         {result_to_json(result), report::render_csv(result), "\xEF\xBB\xBF" + replaced(text, "\n", "\r\n")})
      EXPECT_EQ(serving_figures(read_text(saved)), serving_figures(result)) << saved;
  }
  const std::string log = sample("vllm-serving.log");
  EXPECT_EQ(serving_figures(read_text(replaced(log, "\n", "\n2026-01-01 10:00:00 [bench] "))),
            serving_figures(read_text(log)));
}

std::vector<std::vector<double>> figures_unless_refused(const std::string& text) {
  try {
    return serving_figures(read_text(text));
  } catch (const InputError&) {
    return {};
  }
}

TEST(ServingResults, CutAtAnyByteYieldNoWrongNumber) {
  for (const std::string& text : {sample("vllm-serving.log"), sample("serving.jsonl")}) {
    const auto whole = serving_figures(read_text(text));
    for (std::size_t length = 0; length < text.size(); ++length) {
      const auto cut = figures_unless_refused(text.substr(0, length));
      for (std::size_t row = 0; row < cut.size(); ++row)
        ASSERT_TRUE(std::ranges::equal(cut[row], whole.at(row), [](double read, double printed) {
          return read == -1 || read == printed;
        })) << text.substr(0, length);
    }
  }
}

TEST(ServingResults, ADamagedOneIsNamedAndTheRestIsRead) {
  const std::string lines = sample("serving.jsonl");
  for (const std::string& text :
       {lines.substr(0, 200) + "\n" + lines, std::string("concurrency,tok_s\n1,fast\n2,20\n4,30\n")}) {
    const Result result = read_text(text);
    EXPECT_EQ(serving_figures(result).size(), 2);
    EXPECT_THAT(result.notes.at(0).text, AllOf(HasSubstr("log:"), HasSubstr("left out")));
  }
}

class ServingCommands : public InFolder {};

TEST_F(ServingCommands, OneReadingASideClaimsNoGain) {
  write("a.csv", "concurrency,tok_s\n1,81.4\n2,133.1\n4,236.3\n8,413.1\n");
  write("b.csv", "Concurrent requests;Tokens/s\n1;81,9\n2;133,9\n4;235,2\n8;411,0\n");
  const Outcome outcome = shell("commroof compare a.csv b.csv --fail-over 2%");
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("Verdict: unknown-noise"), HasSubstr("81.9"), Not(HasSubstr("faster"))));
}

TEST_F(ServingCommands, RepeatsShowARealLossAndFailTheGate) {
  write("a.csv", "concurrency,failed,tok_s\n8,0,400\n8,0,404\n8,0,398\n8,0,401\n8,3,90\n");
  write("b.csv", "concurrency,failed,tok_s\n8,0,350\n8,0,352\n8,0,349\n8,0,353\n");
  const Outcome outcome = shell("commroof compare a.csv b.csv --fail-over 5%");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(unwrapped(outcome.out),
              AllOf(HasSubstr("Verdict: slower"), HasSubstr("3 requests of A failed")));
  EXPECT_THAT(unwrapped(shell("commroof compare b.csv a.csv --fail-over 5%").out),
              AllOf(HasSubstr("Verdict: faster"), HasSubstr("failed: - 3 requests of B")));
}

TEST_F(ServingCommands, FailuresAndASlowFirstTokenAreNotLostBehindTheVerdict) {
  write("a.csv", "concurrency,failed,tok_s,ttft_p50_ms\n8,0,400,100\n");
  write("b.csv", "concurrency,failed,tok_s,ttft_p50_ms,mood\n8,200,400,2000,bad\n");
  const Outcome outcome = shell("commroof compare a.csv b.csv --fail-over 5%");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(unwrapped(outcome.out),
              AllOf(HasSubstr("No level can be judged. But 200 requests of B failed."),
                    HasSubstr("2000 ms in B"), HasSubstr("b.csv:1: 'mood' was left out")));
}

TEST_F(ServingCommands, OtherLengthsOrCollectivesAreNotCompared) {
  write("a.csv", "concurrency,ok,input_tokens,output_tokens,tok_s\n8,10,1000,1000,400\n");
  write("b.csv", "concurrency,ok,input_tokens,output_tokens,tok_s\n8,10,80000,1000,100\n");
  write("nccl.log", sample("all_reduce.log"));
  EXPECT_THAT(shell("commroof compare a.csv b.csv").err, HasSubstr("nothing to compare"));
  EXPECT_THAT(shell("commroof compare a.csv nccl.log").err, HasSubstr("cannot be compared"));
}

TEST_F(ServingCommands, CheckNamesFailedRequestsWithTheirLine) {
  write("bench.log", sample("vllm-serving.log"));
  const Outcome outcome = shell("commroof check bench.log");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(unwrapped(outcome.out),
              AllOf(HasSubstr("[failed-requests]: 2 of 200 requests"), HasSubstr("bench.log:2")));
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
        analysis::compare_serving(a, measure()).verdict == analysis::Direction::no_difference ? 0 : 1;
  }
  EXPECT_LE(different, 50);
}

}  // namespace
}  // namespace commroof::test
