#include "report/report.hpp"

#include <cmath>

#include "render/svg/axis.hpp"
#include "report/export/csv.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "support/samples.hpp"

namespace commroof::test {
namespace {

using namespace report;

Document report_of(const Result& result) { return build_report(result, diagnosis::diagnose(result)); }

TEST(Summary, OfFourH100sReadsAsExpected) {
  EXPECT_EQ(render_terminal(build_summary(ideal_result(), diagnosis::diagnose(ideal_result())), {}),
            R"(4 × NVIDIA H100 80GB HBM3, NCCL 2.30.7

Verdict: Normal.

collective  run    floor  peak busbw   link      half  alpha     B    fit
                      µs        GB/s  share   peak at     µs  GB/s  error
all_reduce  eager   20.0         360    80%  4.58 MiB   20.0   240   0.0%

The fit is T = alpha + M/B, with its median error. Link share is the peak's link
traffic over a line rate of 450 GB/s each way (18 NVLinks per GPU; 478
signalling, about 371 attainable). All 31 results were verified.

tokens/s ceiling at TP 4  llama-3.1-8b  deepseek-v3  llama-3.1-70b
eager                              780          409            311
)");
}

TEST(Charts, ShowTheBudgetTheAlgorithmsAndTheDecodeSizes) {
  EXPECT_THAT(
      render_html(report_of(ideal_result())),
      AllOf(HasSubstr(">line rate 450 GB/s"), HasSubstr(">RING LL</text>"), HasSubstr(">RING SIMPLE</text>"),
            HasSubstr("eager, link traffic"), HasSubstr("LLM decode messages")));
}

TEST(Charts, OfASharedGpuSaySoAndDrawNoBudget) {
  Result result = ideal_result();
  result.runs[0].medium = Medium::shared_gpu;
  for (const Block& block : report_of(result).blocks) {
    if (const auto* chart = std::get_if<Chart>(&block)) {
      EXPECT_THAT(render_svg(*chart), AllOf(HasSubstr("no link was crossed"), Not(HasSubstr("line rate"))));
    }
  }
  result.runs[0].medium = Medium::time_sliced_gpu;
  EXPECT_THAT(render_html(report_of(result)),
              AllOf(Not(HasSubstr("<svg")), HasSubstr("timings mean nothing")));
}

TEST(ForeignText, StaysTextInEveryFormat) {
  const std::string hostile = "=cmd() <script>|[a](b)\x1b[2J\n\xff";
  Result result = ideal_result();
  result.hosts[0].name = hostile;
  result.failures = {{.message = hostile}};
  commroof::Run& run = result.runs[0];
  run.library.version = run.devices[0].name = hostile;
  run.settings = {{hostile, hostile, hostile}};
  for (Point& point : run.points) point.choice.algorithm = hostile;

  const Document document = report_of(result);
  EXPECT_THAT(render_html(document),
              AllOf(HasSubstr("&lt;script&gt;"), Not(HasSubstr("<script")), Not(HasSubstr("\xff"))));
  EXPECT_THAT(render_markdown(document),
              AllOf(HasSubstr(R"(&lt;script&gt;\|\[a\](b))"), Not(HasSubstr("<script"))));
  EXPECT_THAT(render_terminal(document, {}), AllOf(HasSubstr("<script>"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(render_csv(result), AllOf(HasSubstr(",'=cmd()"), Not(HasSubstr(",=cmd"))));
}

TEST(TableHeaders, AreBrokenOnlyInATerminalAndOnlyUnitsGetBrackets) {
  const Document document{
      .blocks = {Table{
          .columns = {long_title("speed-", "up"), long_title("fit", "error"), {"floor", "ms"}, {"", "ms"}},
          .rows = {{"1", "2", "3", "4"}}}}};
  EXPECT_THAT(render_terminal(document, {}), HasSubstr("speed-    fit  floor\n    up  error     ms  ms\n"));
  EXPECT_THAT(render_markdown(document), HasSubstr("| speed-up | fit error | floor (ms) | ms |"));
  EXPECT_THAT(render_html(document), AllOf(HasSubstr("<th>speed-up<"), HasSubstr("<th>fit error<"),
                                           HasSubstr("<th>floor<small>ms<")));
}

TEST(Logs, ALineThatSeveralRunsShareIsListedOnce) {
  Result result = ideal_result();
  commroof::Run run = result.runs[0];
  run.transports = {{.via = "P2P", .channels = {0}, .first = {{"nccl.log", 5}, "via P2P"}}};
  for (const int line : {7, 9}) run.clues.push_back({Clue::Kind::warning, {{"nccl.log", line}, "no verbs"}});
  result.runs = {run, run};
  EXPECT_THAT(render_markdown(report_of(result)),
              AllOf(HasSubstr("---: |\n| nccl.log:5 | P2P | 1 |\n\n"),
                    HasSubstr("--- |\n| nccl.log:7 | no verbs |\n| nccl.log:9 | no verbs |\n\n")));
}

RC_GTEST_PROP(Axes, HoldTheirDataWithAHandfulOfTicks, ()) {
  const double low = std::pow(10.0, *rc::gen::inRange(-300, 500) / 100.0);
  const double high = low * std::pow(10.0, *rc::gen::inRange(0, 700) / 100.0);
  for (const Axis& axis : {linear_axis(high), log_time_axis(low, high)}) {
    RC_ASSERT(axis.low <= low && high <= axis.high);
    RC_ASSERT(axis.ticks.size() >= 2U && axis.ticks.size() <= 13U);
  }
}

}  // namespace
}  // namespace commroof::test
