// import, report and check, through the real binary.

#include "result/result_json.hpp"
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

TEST_F(ReadingCommands, NeverOverwriteAnotherMeasurement) {
  write("log", sample("all_reduce.log"));
  write("r/logs/eager.log", "");
  const std::string measured = result_to_json(read_text(sample("mscclpp.log")));
  write("r/result.json", measured);
  for (const char* command : {"report log -o r", "import log -o r/result.json"})
    EXPECT_THAT(shell(fmt::format("commroof {}", command)).err, HasSubstr("holds another measurement"))
        << command;
  EXPECT_EQ(read("r/result.json"), measured);
  EXPECT_EQ(shell("commroof report r log -o r").code, 0);
}

TEST_F(ReadingCommands, ReplaceOnlyTheirOwnFilesUnlessToldTo) {
  write("log", MadeUpLog{.gpu = "A & <B>"}.text());
  write("serving", sample("serving.jsonl"));
  for (const char* command : {"import log -o a.json", "import log -o a.csv", "import serving -o s.csv",
                              "report log -o r", "report serving -o s"})
    EXPECT_EQ(shell(fmt::format("commroof {0} && commroof {0}", command)).code, 0) << command;
  for (const auto& [file, command] : {std::pair{"a.json", "import log -o a.json"},
                                      {"a.csv", "import log -o a.csv"},
                                      {"r/report.md", "report log -o r"},
                                      {"r/report.html", "report log -o r"},
                                      {"r/result.csv", "report log -o r"},
                                      {"d/decode.md", "decode --model qwen3-8b --system h100_sxm -o d"},
                                      {"r/charts/all_reduce-bandwidth.svg", "report log -o r"}}) {
    write(file, "# My notes\n");
    const Outcome refused = shell(fmt::format("commroof {}", command));
    EXPECT_EQ(refused.code, 2) << file;
    EXPECT_THAT(refused.err, HasSubstr("--overwrite"));
    EXPECT_EQ(read(file), "# My notes\n");
    EXPECT_EQ(shell(fmt::format("commroof {} --overwrite", command)).code, 0);
    EXPECT_NE(read(file), "# My notes\n");
  }
  EXPECT_EQ(shell("commroof import log -o log --overwrite").code, 2);
}

TEST_F(ReadingCommands, AResultMayBeLargerThanOtherJson) {
  write("log", sample("all_reduce.log"));
  const Outcome outcome = shell(
      "{ commroof import log --json; head -c 270M /dev/zero | tr '\\0' ' '; } | commroof import - --csv");
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("all_reduce,4,1"));
}

TEST_F(ReadingCommands, AnOutputGoesThroughAPipeOrALink) {
  write("log", sample("all_reduce.log"));
  write("target", "");
  EXPECT_EQ(shell("mkfifo pipe; ln -s target link; timeout 20 cat pipe >piped & commroof import log -o pipe; "
                  "commroof import log -o link; wait; test -p pipe -a -L link")
                .code,
            0);
  EXPECT_THAT(read("piped"), HasSubstr("all_reduce"));
  EXPECT_EQ(read("piped"), read("target"));
}

TEST_F(ReadingCommands, AStudyKeepsItsRecordBesideATopologyAndSaysWhenItLosesIt) {
  write("study.json", read_file(in_source("tests/stored/1/study.json")).value());
  write("topo", sample("topo.txt"));
  write("log", sample("all_reduce.log"));
  EXPECT_TRUE(result_from_json(shell("commroof import study.json topo --json").out).study);
  EXPECT_THAT(shell("commroof import study.json log").err, HasSubstr("not its conclusions"));
}

TEST_F(ReadingCommands, LabelsCannotChangeAVerdictAndMayNameOneSide) {
  write("old", sample("all_reduce.log"));
  write("new", sample("all_reduce.log"));
  EXPECT_THAT(shell("commroof check old --label arm=baseline").err, HasSubstr("'arm' has a meaning"));
  EXPECT_EQ(shell("commroof compare old new --label old:v=1 --label new:v=1").code, 0);
  EXPECT_THAT(shell("commroof import old --label reg=2 --csv").out, HasSubstr(",reg=2,"));
}

TEST_F(ReadingCommands, AGateFailsIfBLacksAKindOfResult) {
  for (const char* folder : {"both", "times"}) write(fmt::format("{}/log", folder), sample("all_reduce.log"));
  for (const char* folder : {"both", "served"})
    write(fmt::format("{}/serving", folder), sample("serving.jsonl"));
  for (const char* folder : {"times", "served"}) {
    const Outcome outcome = shell(fmt::format("commroof compare both {} --fail-over 5", folder));
    EXPECT_EQ(outcome.code, 1);
    EXPECT_THAT(outcome.out, HasSubstr("Gate: failed"));
  }
}

TEST_F(ReadingCommands, AGateFailsIfSomeOfBCrashedBeforeItsFirstLine) {
  for (const int i : {0, 1, 2}) {
    const std::string log =
        MadeUpLog{.hosts = {fmt::format("node{}", i)}, .busbw_gbs = 232 + (0.1 * i)}.text();
    write(fmt::format("a/{}.log", i), log);
    write(fmt::format("b/{}.log", i), i == 0 ? "Segmentation fault (core dumped)\n" : log);
  }
  EXPECT_THAT(shell("commroof compare a b --fail-over 5").out, HasSubstr("Gate: failed"));
  EXPECT_EQ(shell("commroof compare b a --fail-over 5").code, 0);
}

TEST_F(ReadingCommands, AGateSeesTwoSizesCollapseAndNamesTheExtentOfARegression) {
  const auto slower = [&](const char* condition, const char* factor) {
    return unwrapped(shell(fmt::format("awk 'BEGIN {{ print \"bytes,time_us\"; for (s = 8; s < 2^20; s *= 2) "
                                       "print s \",10.0\" }}' >a; awk -F, -v OFS=, 'NR > 1 && {} {{ $2 *= {} "
                                       "}} 1' a >b; commroof compare a b --fail-over 5",
                                       condition, factor))
                         .out);
  };
  EXPECT_THAT(slower("($1 == 64 || $1 == 128)", "3"), HasSubstr("200% longer at 64 B to 128 B"));
  EXPECT_THAT(slower("$1 == 64", "3"), HasSubstr("Gate: undecided"));
  EXPECT_THAT(slower("$1 == 64", "1.1"), HasSubstr("Gate: passed"));
  EXPECT_THAT(slower("1", "($1 < 64 ? 1.5 : 1.1)"), HasSubstr("and 10% longer at 8 B to 512 KiB"));
}

TEST_F(ReadingCommands, NicsThatCannotCarryThePeakClearNoCluster) {
  write("log", MadeUpLog{.hosts = {"a", "b", "c"}, .busbw_gbs = 96}.text());
  EXPECT_THAT(shell("commroof check log --nics 4x100").out, HasSubstr("[cannot-tell]"));
  EXPECT_THAT(shell("commroof check log --nics 4x200").out, HasSubstr("Verdict: Normal."));
}

TEST_F(ReadingCommands, SayWhatTheReaderCannotSeeForThemselves) {
  write("four/log", MadeUpLog{.gpus_per_host = 4}.text());
  write("eight/log", MadeUpLog{}.text());
  write("serving", sample("serving.jsonl"));
  EXPECT_THAT(shell("commroof report four eight").out,
              AllOf(HasSubstr("four/ (4 "), HasSubstr("eight/ (8 ")));
  EXPECT_THAT(unwrapped(shell("commroof check serving").out), HasSubstr("commroof load"));
  EXPECT_THAT(unwrapped(shell("commroof decode --model qwen3-8b --from four").out),
              HasSubstr("name several with --tp"));
  EXPECT_THAT(
      unwrapped(
          shell("commroof decode --model qwen3-8b --system h100_sxm --tp 2 --batch 64 --observed-tok-s 90")
              .out),
      AllOf(HasSubstr("all requests together"), Not(HasSubstr("With speculative"))));
}

TEST_F(ReadingCommands, CheckGivesTheVerdictFirstThenEvidenceFigureRemedyAndCommand) {
  write("slow.log", MadeUpLog{.busbw_gbs = 150}.text());
  const Outcome outcome = shell("commroof check slow.log");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(
      unwrapped(outcome.out),
      ::testing::MatchesRegex("Verdict: Not normal.*evidence slow.log:24: .*expected about 2[23]. GB/s "
                              "\\(at 8 GiB.*remedy .*confirm nvidia-smi.*"));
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
    EXPECT_THAT(outcome.out, HasSubstr(name + " is slow"));
    EXPECT_THAT(read("out/report.html") + read("out/report.md") + read("out/charts/all_reduce-bandwidth.svg"),
                Not(HasSubstr("<script")));
    EXPECT_THAT(read("out/report.html"), HasSubstr(name == "<script>" ? "&lt;script&gt; is slow" : name));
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

class Examples : public InFolder {};

TEST_F(Examples, ANameInBracketsIsOneFile) {
  write("[a,b]", sample("all_reduce.log"));
  const Outcome outcome = shell("commroof import '[a,b]' --csv");
  EXPECT_EQ(outcome.code, 0) << outcome.err;
}

TEST_F(Examples, ImportKeepsAHungJobWithoutAskingForRows) {
  const Outcome outcome =
      shell(shell_command({"commroof", "import", in_source("examples/hang"), "-o", "job.json"}));
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(shell("commroof check job.json").out, HasSubstr("[rank-missing]"));
}

TEST_F(Examples, TheLogOfBenchGivesItsNcclVersion) {
  const Outcome outcome =
      shell(shell_command({"commroof", "import", in_source("examples/change/after/run1.log"), "--json"}));
  EXPECT_EQ(describe_library(result_from_json(outcome.out).runs.at(0).library), "NCCL 2.30.7");
}

}  // namespace
}  // namespace commroof::test
