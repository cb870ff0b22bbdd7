// Serving results of other tools.

#include "report/export/csv.hpp"
#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/reading.hpp"
#include "util/error.hpp"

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
    EXPECT_EQ(figures_unless_refused(text.substr(0, text.size() - 1)), whole);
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
  const std::string list = "[" + replaced(lines, "}\n{", "}, {") + "]";
  for (const auto& [text, place] :
       {std::pair{lines.substr(0, 200) + "\n" + lines, "log:1: "},
        {R"([{"num_prompts": ?, "server_info": {"tp": 1}}, )" + list.substr(1), "log:1: "},
        {"concurrency,tok_s\n1,fast\n2,20\n4,30\n", "log:2: "}}) {
    const Result result = read_text(text);
    EXPECT_EQ(serving_figures(result).size(), 2);
    EXPECT_THAT(result.notes, ElementsAre(unread_note(place)));
  }
}

class ServingCommands : public InFolder {};

TEST_F(ServingCommands, CheckNamesFailedRequestsWithTheirLine) {
  write("bench.log", sample("vllm-serving.log"));
  const Outcome outcome = shell("commroof check bench.log");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(unwrapped(outcome.out),
              AllOf(HasSubstr("failed-requests"), HasSubstr("2 of 200"), HasSubstr("bench.log:2")));
}

}  // namespace
}  // namespace commroof::test
