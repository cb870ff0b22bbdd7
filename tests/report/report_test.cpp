#include "report/report.hpp"

#include <cmath>

#include "render/svg/axis.hpp"
#include "report/export/csv.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "support/samples.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

using namespace report;

Document report_of(const Result& result) { return build_report(result, diagnosis::diagnose(result)); }

TEST(Summary, OfFourH100sReadsAsExpected) {
  expect_snapshot("summary.txt",
                  render_terminal(build_summary(ideal_result(), diagnosis::diagnose(ideal_result())), {}));
}

TEST(Charts, OfRunsWithAnRmsNormHaveNamesThatALinkCanHold) {
  Result result = ideal_result();
  result.runs.resize(1);
  set_label(result.runs.front(), {std::string(kEpilogueLabel), "rmsnorm:8192"});
  EXPECT_THAT(render_markdown(report_of(result)),
              HasSubstr("(charts/all_reduce-with-RMSNorm-hidden-8192-latency.svg)"));
}

TEST(VerdictBanner, HasTheVerdictsToneAndStandsAboveTheLinks) {
  Result result = ideal_result();
  EXPECT_THAT(render_html(report_of(result)), ::testing::ContainsRegex(R"(class="banner good".*<nav>)"));
  result.runs[0].medium = Medium::shared_gpu;
  EXPECT_THAT(render_html(report_of(result)), HasSubstr(R"(class="banner unknown")"));
  result.runs[0].points[3].wrong = 1;
  EXPECT_THAT(render_html(report_of(result)), HasSubstr(R"(class="banner bad")"));
}

/// Returns the first cell and the reason of each bad row, in the tables whose first column has that title.
Strings bad_rows_of(const Result& result, std::string_view first_title) {
  Strings rows;
  for (const Block& block : report_of(result).blocks) {
    const auto* table = std::get_if<Table>(&block);
    if (table == nullptr || table->columns.front().title != first_title) continue;
    for (const auto& [row, reason] : table->bad_rows)
      rows.push_back(table->rows.at(row).front() + ": " + reason);
  }
  return rows;
}

TEST(BadRows, AreTheWrongSizesAndAllThatAFindingIsAbout) {
  Result result = ideal_result();
  EXPECT_THAT(bad_rows_of(result, "size"), IsEmpty());
  EXPECT_THAT(bad_rows_of(result, "collective"), IsEmpty());
  commroof::Run& run = result.runs[0];
  for (Point& point : run.points)
    point.time_us *= point.bytes == 256 * kMiB || point.bytes == 512 * kMiB ? 10 : 1;
  EXPECT_THAT(bad_rows_of(result, "size"), ElementsAre("256 MiB: bandwidth-drop", "512 MiB: bandwidth-drop"));
  EXPECT_THAT(bad_rows_of(result, "collective"), ElementsAre("all_reduce: bandwidth-drop"));
  std::ranges::find(run.points, kKiB, &Point::bytes)->wrong = 2;
  EXPECT_THAT(bad_rows_of(result, "size"), ::testing::Contains("1 KiB: wrong-results"));
}

TEST(BadRows, AreTheSlowHostsWhichNoChartLeavesOut) {
  Result result;
  for (int node = 0; node < 30; ++node) {
    commroof::Run& run = result.runs.emplace_back(ideal_result().runs[0]);
    run.source = {fmt::format("node{:02}.log", node), 1};
    for (Device& device : run.devices) device.host = fmt::format("node{:02}", node);
    for (Point& point : run.points) point.time_us *= node == 13 && point.bytes < kMiB ? 3 : 1;
  }
  EXPECT_THAT(bad_rows_of(result, "host"), ElementsAre(::testing::StartsWith("node13: slow-node")));
  EXPECT_THAT(bad_rows_of(result, "run"), ElementsAre(::testing::MatchesRegex(".*13.*: slow-node")));
}

TEST(BadRows, AreTheLoadLevelsWithFailedRequests) {
  const Result result{.serving = {{.points = {{.concurrency = 1, .failed = 0, .tok_s = 80},
                                              {.concurrency = 8, .failed = 3, .tok_s = 300}}}}};
  EXPECT_THAT(bad_rows_of(result, "concurrency"), ElementsAre(::testing::StartsWith("8:")));
}

TEST(LoadLevels, ARateOfOneIsInTheSingular) {
  const Result result{
      .serving = {{.points = {{.request_rate = 1, .tok_s = 80}, {.request_rate = 2, .tok_s = 160}}}}};
  EXPECT_THAT(render_markdown(report_of(result)),
              AllOf(HasSubstr("| 1 request/s |"), HasSubstr("| 2 requests/s |")));
}

TEST(Tables, ShowColumnGroupsAndBadRowsInEveryFormatAndEscapeThem) {
  Table table{.columns = {{"size"}}, .rows = {{"1", "2", "3", "4"}, {"5", "6", "7", "8"}}};
  table.add_column_group("A", {{"time"}, {"busbw"}});
  table.add_column_group("<B>", {{"n"}});
  table.mark_last_row_bad("<slow>");
  const Document document{.blocks = {table, Banner{Banner::Tone::bad, "<i>", "<i>", {"<i>"}}}};
  EXPECT_THAT(render_terminal(document, {}), ::testing::StartsWith("      ---- A ----  <B>\n"
                                                                   "size  time  busbw    n\n"
                                                                   "   1     2      3    4\n"
                                                                   "   5     6      7    8  ! <slow>\n"));
  EXPECT_THAT(render_terminal(document, {.colour = true}), HasSubstr("\x1b[31m   5 "));
  EXPECT_THAT(render_terminal(document, {.width = 20, .splits_tables = true}),
              HasSubstr("\n\n      <B>\nsize    n\n"));
  EXPECT_THAT(render_markdown(document),
              AllOf(HasSubstr("| size | A: time | A: busbw | &lt;B&gt;: n |"),
                    HasSubstr("| **8** | **! &lt;slow&gt;** |"), Not(HasSubstr("<"))));
  EXPECT_THAT(render_html(document),
              AllOf(HasSubstr(R"(colspan="2"><div>A<)"), HasSubstr(R"(<tr class="bad"><td>5<)"),
                    Not(::testing::ContainsRegex("<(B|slow|i)>"))));
}

TEST(Charts, ShowTheBudgetTheAlgorithmsAndTheDecodeSizes) {
  EXPECT_THAT(
      render_html(report_of(ideal_result())),
      AllOf(HasSubstr("line rate 450 GB/s ("), HasSubstr(">RING LL</text>"), HasSubstr(">RING SIMPLE</text>"),
            HasSubstr("eager, link traffic"), HasSubstr("LLM decode messages")));
}

TEST(Charts, OfASharedGpuSaySoAndDrawNoBudget) {
  Result result = ideal_result();
  result.runs[0].medium = Medium::shared_gpu;
  Strings charts;
  for (const Block& block : report_of(result).blocks) {
    if (const auto* chart = std::get_if<Chart>(&block)) charts.push_back(render_svg(*chart));
  }
  EXPECT_THAT(charts, Not(IsEmpty()));
  EXPECT_THAT(charts, testing::Each(AllOf(HasSubstr("no link was crossed"), Not(HasSubstr("line rate")))));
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

TEST(ForeignText, StaysInsideTheCodeSpanOfACommand) {
  const auto markdown_of = [](const std::string& command) {
    return render_markdown({.blocks = {Callout{.details = {{"Command", command, true}}}}});
  };
  EXPECT_THAT(markdown_of("vllm serve a"), HasSubstr("Command: `vllm serve a`\n"));
  EXPECT_THAT(markdown_of("vllm serve 'a`<b>``'"), HasSubstr("Command: ``` vllm serve 'a`<b>``' ```\n"));
  EXPECT_THAT(markdown_of("vllm serve 'a\n# b'"), Not(HasSubstr("\n# b")));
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

TEST_F(InFolder, CallsOfOneGroupWhoseSizesPrintAlikeAreAddedUp) {
  // Two of the example's buckets take 8.01 MiB. A rank spends 11.9 ms in one of them, and 3.1 ms in the
  // other.
  EXPECT_THAT(shell("commroof report " + in_source("examples/slow-job")).out,
              testing::ContainsRegex("\nworld +4 +all_reduce +8.01 MiB +2 +15.1 "));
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
