// import, report and check, through the real binary.

#include "core/result_json.hpp"
#include "support/process.hpp"
#include "support/reading.hpp"

namespace commroof::test {
namespace {

using ReadingCommands = InFolder;

TEST_F(ReadingCommands, ImportTakesGzipAndStandardInput) {
  write("a.log", sample("all_reduce.log"));
  const Outcome outcome = shell("gzip -k a.log && commroof import a.log.gz - --json < a.log");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Result result = result_from_json(outcome.out);
  ASSERT_EQ(result.runs.size(), 2U);
  EXPECT_EQ(result.runs[0].points.size(), 12U);
  EXPECT_EQ(result.runs[1].source->file, "standard input");
}

TEST_F(ReadingCommands, ZeroRowsIsNeverASilentSuccess) {
  write("a.log", sample("all_reduce.log"));
  const Outcome no_rows = shell("head -n 13 a.log | commroof import - --json");
  EXPECT_EQ(no_rows.code, 1);
  EXPECT_THAT(no_rows.err, HasSubstr("has no rows"));
  EXPECT_EQ(result_from_json(no_rows.out).runs.size(), 1U);
  for (const char* script : {"echo hello > b && commroof import b", "commroof check missing",
                             "mkdir e && commroof report e", ": > z && commroof check z"}) {
    EXPECT_EQ(shell(script).code, 2) << script;
  }
}

TEST_F(ReadingCommands, NeverOverwriteAnInput) {
  write("r/report.md", sample("all_reduce.log"));
  EXPECT_EQ(shell("commroof import r/report.md -o r/../r/report.md").code, 2);
  EXPECT_EQ(shell("commroof report r -o r").code, 2);
  EXPECT_EQ(read("r/report.md"), sample("all_reduce.log"));
}

TEST_F(ReadingCommands, CheckGivesTheVerdictFirstThenEvidenceFigureRemedyAndCommand) {
  write("slow.log", MadeUpLog{.busbw_gbs = 150}.text());
  const Outcome outcome = shell("commroof check slow.log");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(unwrapped(outcome.out),
              ::testing::MatchesRegex("Verdict: Not normal.*evidence slow.log:24: .*expected about 230 GB/s "
                                      "\\(an NCCL maintainer.*remedy .*confirm nvidia-smi.*"));
  EXPECT_EQ(shell("commroof check slow.log --link 180").code, 0);
  EXPECT_THAT(unwrapped(shell("commroof check slow.log --json").out),
              HasSubstr(R"("id": "below-expected", "level": "warning")"));
}

TEST_F(ReadingCommands, ReportOverlaysAFolderAndComparesByLabel) {
  write("study/plain.log", MadeUpLog{.busbw_gbs = 200}.text());
  write("study/window.log", MadeUpLog{.busbw_gbs = 250}.text());
  write("study/notes.txt", "to do");
  const Outcome outcome = shell("commroof report study --label plain:reg=0 --label window:reg=2 -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(unwrapped(outcome.out), AllOf(HasSubstr("+25.0% at 8 GiB"), HasSubstr("noise is unknown"),
                                            HasSubstr("nothing was recognised in notes.txt")));
  EXPECT_THAT(
      read("out/charts/all_reduce-bandwidth.svg"),
      AllOf(HasSubstr("reg=0"), HasSubstr("reg=2"), HasSubstr("300 GB/s (12 NVLinks per GPU, assumed)")));
}

TEST_F(ReadingCommands, HostileNamesStayTextInEveryOutput) {
  for (const std::string name : {"<script>", "=cmd()"}) {
    const std::string log = MadeUpLog{
        .hosts = {name},
        .gpu = name,
        .busbw_gbs = 100,
        .debug = {"NCCL_SOCKET_IFNAME set by environment to " +
                  name}}.text();
    write("in/" + name, log);
    write("in/b", MadeUpLog{.gpu = name}.text());
    write("in/c", MadeUpLog{.hosts = {"node2"}, .gpu = name}.text());
    const Outcome outcome = shell("commroof report in -o out --label " + shell_command({"k=" + name}) +
                                  " && cat out/charts/* && commroof check in --json");
    EXPECT_THAT(outcome.out, HasSubstr("no fast run has " + name));
    EXPECT_THAT(read("out/report.html") + read("out/report.md") + read("out/charts/all_reduce-bandwidth.svg"),
                Not(HasSubstr("<script")));
    EXPECT_THAT(read("out/report.html"),
                HasSubstr(name == "<script>" ? "no fast run has &lt;script&gt;" : name));
    EXPECT_THAT(read("out/result.csv"), AllOf(Not(HasSubstr(",=")), Not(HasSubstr("\n="))));
    shell("rm -r in out");
  }
}

using OwnOutput = WithMpi;

TEST_F(OwnOutput, AResultFolderAndItsRawLogReadAlike) {
  ASSERT_EQ(shell("commroof run --backend mpi --quick --max-bytes 64K -o out").code, 0);
  const Result folder = result_from_json(shell("commroof import out --json").out);
  const Result log = result_from_json(shell("commroof import out/logs/eager.log --json").out);
  ASSERT_EQ(folder.runs.size(), 3U);
  ASSERT_EQ(log.runs.size(), 3U);
  EXPECT_EQ(log.runs[2].medium, Medium::host_memory);
  EXPECT_NEAR(log.runs[2].points.back().time_us, folder.runs[2].points.back().time_us, 0.006);
}

}  // namespace
}  // namespace commroof::test
