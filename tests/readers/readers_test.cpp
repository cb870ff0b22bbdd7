#include "readers/nccl_log/selection.hpp"
#include "readers/parsed_file.hpp"
#include "report/export/csv.hpp"
#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/reading.hpp"
#include "util/error.hpp"

namespace commroof::test {
namespace {

using readers::parse_selection;

TEST(Selections, AreReadInTheFormOfEveryVersion) {
  EXPECT_EQ(parse_selection("4096 Bytes -> Algo 0 proto 1 time 12.5")->choice, (Choice{"TREE", "LL128"}));
  EXPECT_FALSE(parse_selection("AllGather: 4096 Bytes -> Algo 1 proto 2 time 12.5")->bytes_are_per_rank);

  const auto named =
      parse_selection("AllGather: 1024 Bytes -> Algo RING proto SIMPLE channel{Lo..Hi}={2..25}").value();
  EXPECT_EQ(named.collective, Collective::all_gather);
  EXPECT_EQ(named.choice, (Choice{"RING", "SIMPLE", 24}));
  EXPECT_TRUE(named.bytes_are_per_rank);

  EXPECT_EQ(
      parse_selection("AllReduce [Symmetric]: 64 Bytes -> Kernel AllReduce_AGxLL_R nchannels 1 nthreads 512")
          ->choice,
      (Choice{"AllReduce_AGxLL_R", std::nullopt, 1}));
  EXPECT_EQ(parse_selection("AllGather [Copy Engine]: 64 Bytes -> cudaMemcpy")->choice.algorithm,
            "Copy Engine");
}

TEST(Selections, ACutLineIsNotMistakenForAnotherProtocol) {
  EXPECT_FALSE(parse_selection("AllReduce: 64 Bytes -> Algo RING proto LL").has_value());
  EXPECT_EQ(
      parse_selection("AllReduce: 64 Bytes -> Algo RING proto LL128 channel{Lo..Hi}={0..2")->choice.channels,
      std::nullopt);
}

TEST(UnreadParts, TheirCountDoesNotOverwriteAnotherNote) {
  readers::ParsedFile file("ports.log");
  for (int line = 1; line <= 21; ++line) file.note_unread(line, fmt::format("problem {}", line));
  file.result.notes.emplace_back(NoteId::no_measurement, "this test has no result.");
  file.note_unread(22, "another problem");
  EXPECT_EQ(file.result.notes.at(20).text, "ports.log: commroof also left out 2 more parts of this file.");
  EXPECT_EQ(file.result.notes.at(21).text, "this test has no result.");
}

TEST(NcclTests, ACurrentTableIsReadAsPrinted) {
  const commroof::Run run = read_text(sample("all_reduce.log")).runs.at(0);
  EXPECT_EQ(std::tuple(run.collective, run.ranks, run.nodes), std::tuple(Collective::all_reduce, 4, 1));
  EXPECT_EQ(run.library.version, "2.28.9");
  EXPECT_THAT(run.inferred, IsEmpty());
  ASSERT_EQ(run.points.size(), 12U);
  const Point& last = run.points.back();
  EXPECT_EQ(std::tuple(last.bytes, last.placement, last.time_us, last.busbw_gbs, last.line),
            std::tuple(kGiB, Placement::in_place, 4464.79, 360.74, 19));
}

TEST(NcclTests, AnOlderTableHasItsCollectiveInferredAndItsDebugLinesRead) {
  const commroof::Run run = read_text(sample("all_gather-2021.log")).runs.at(0);
  EXPECT_EQ(std::tuple(run.collective, run.ranks, run.nodes), std::tuple(Collective::all_gather, 4, 2));
  EXPECT_THAT(run.inferred, ElementsAre("collective"));
  EXPECT_EQ(run.points.at(0).max_error, 0);
  EXPECT_THAT(run.nics, ElementsAre("mlx5_0", "mlx5_1"));
  EXPECT_EQ(find_clue(run.clues, Clue::Kind::ring_estimate)->value, 48);
  EXPECT_TRUE(run.transports.at(1).gpu_direct);
}

TEST(NcclTests, TheEarliestTablesAreInMillisecondsWithARunPerType) {
  const Result result = read_text(
      "#   Device  0 ->  0 [0x0a] Old GPU\n#   Device  1 ->  1 [0x09] Old GPU\n"
      "#      bytes             N    type      op     time  algbw  busbw      res     time  algbw  busbw     "
      " res\n"
      "    10000000      10000000    char     sum    2.000   5.00   5.00    0e+00    2.000   5.00   5.00    "
      "0e+00\n"
      "    10000000       5000000    half     sum    2.500   4.00   4.00    4e-03    2.500   4.00   4.00    "
      "4e-03\n");
  ASSERT_EQ(result.runs.size(), 2U);
  EXPECT_EQ(result.runs[1].points.at(0).time_us, 2500);
}

TEST(NcclTests, ExtraColumnsAndRcclsAsterisksAreUnderstood) {
  const Result result = read_text(
      "RCCL version : 2.22.3-HEAD:abc\n"
      "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw busbw #wrong "
      "i_min i_max i_p99 i_cv%\n"
      "1000000 250000 float sum -1 10.00 100.00 175.00 0 9.1 12.0 11.9 3.2 20.00 50.00 87.50 3* 19.1 22.0 "
      "21.9 3.2 2026-01-01 10:00:00\n");
  const commroof::Run& run = result.runs.at(0);
  EXPECT_EQ(run.library.name, "RCCL");
  EXPECT_EQ(std::tuple(run.ranks, run.points.at(1).time_us, run.points.at(1).wrong), std::tuple(8, 20.0, 3U));
}

struct Shape {
  const char* row;
  std::optional<Collective> collective;
  std::optional<int> ranks;
};

TEST(Inference, SaysOnlyWhatABareRowAllows) {
  for (const Shape& shape : std::vector<Shape>{
           {"1000000 250000 float sum -1 10.00 100.00 187.50 0 10.00 100.00 187.50 0", Collective::all_reduce,
            16},
           {"1000000 250000 float sum -1 10.00 100.00 100.00 0 10.00 100.00 100.00 0", Collective::all_reduce,
            2},
           {"1000000 250000 float sum -1 10.00 100.00 100.00 0 10.00 100.00 100.00 N/A",
            Collective::sendrecv,
            {}},
           {"1000000 250000 float sum -1 10.00 100.00 100.00 N/A 10.00 100.00 100.00 N/A", {}, {}},
           {"1000000 250000 float sum 0 10.00 100.00 100.00 0 10.00 100.00 100.00 0", Collective::reduce, {}},
           {"1000000 62500 float sum -1 10.00 100.00 75.00 0 10.00 100.00 75.00 0",
            Collective::reduce_scatter, 4},
           {"1000000 62500 float none -1 10.00 100.00 75.00 0 10.00 100.00 75.00 N/A", Collective::alltoall,
            4},
           {"1000000 62500 float none 0 10.00 100.00 75.00 0 10.00 100.00 75.00 0", {}, 4},
           {"1000000 62500 float -1 10.00 75.00 75.00 0 10.00 75.00 75.00 0", Collective::hypercube, 4},
           {"1000000 250000 float sum -1 10.00 100.00 199.80 0 10.00 100.00 199.80 0",
            Collective::all_reduce,
            {}},
       }) {
    const commroof::Run run = read_text(std::string(shape.row) + "\n").runs.at(0);
    EXPECT_EQ(std::tuple(run.collective, run.ranks), std::tuple(shape.collective, shape.ranks)) << shape.row;
  }
}

TEST(Inference, AFlagSettlesTheRestButMayNotContradictTheRows) {
  const std::string rooted = "1000000 62500 float none 0 10.00 100.00 75.00 0 10.00 100.00 75.00 0\n";
  EXPECT_EQ(read_text(rooted, {.collective = Collective::scatter}).runs.at(0).collective,
            Collective::scatter);
  EXPECT_EQ(read_text("$ ./gather_perf -b 1M\n" + rooted).runs.at(0).collective, Collective::gather);
  EXPECT_THROW(read_text(rooted, {.ranks = 8}), InputError);
}

TEST(Inference, TheRowsOutrankATrimmedDeviceList) {
  std::string log = MadeUpLog{.hosts = {"a", "b"}}.text();
  log.erase(log.find("#  Rank 2 "), log.find("#  size") - log.find("#  Rank 2 "));
  const commroof::Run run = read_text(log).runs.at(0);
  EXPECT_EQ(std::tuple(run.ranks, run.nodes), std::tuple(16, std::nullopt));
}

TEST(Inference, HostsThatShareANameAreStillCounted) {
  EXPECT_EQ(read_text(MadeUpLog{.hosts = {"xxx", "xxx"}}.text()).runs.at(0).nodes, 2);
}

TEST(Inference, WithASplitTheRanksAreThoseOfTheFirstGroup) {
  const std::string log =
      replaced(replaced(sample("all_reduce.log"), "Rank  3 Group  0", "Rank  3 Group  1"), "#\n#   ",
               "#  Rank  4 Group  0 Pid 9 on other device 0 [0x01] NVIDIA H100 80GB HBM3\n#   ");
  const commroof::Run run = read_text(log).runs.at(0);
  EXPECT_EQ(std::tuple(run.ranks, run.nodes), std::tuple(4, 2));
}

TEST(DebugLogs, SelectionsJoinRowsBySizeEvenFromAFileOfTheirOwn) {
  const std::string debug =
      "host0:410:410 [0] NCCL INFO AllGather: 4096 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..1}\n";
  const Result result = read_texts({{"debug.410", debug}, {"table", sample("all_gather-2021.log")}});
  ASSERT_EQ(result.runs.size(), 1U);
  for (const Point& point : result.runs[0].points)
    EXPECT_EQ(point.choice.protocol == "LL", point.bytes == 16384);
  EXPECT_EQ(read_text(debug).runs.at(0).selections.size(), 1U);
}

TEST(DebugLogs, AnUnknownHostThatStartsWithDigitsIsToldFromTheCellBeforeIt) {
  const Result result = read_text(
      "   1000000   250000   float   sum   -138dcf:1:1 [0] NCCL INFO x\n  10.00  100.00  150.00   038dcf:1:1 "
      "[0] NCCL INFO y\n"
      "  20.00  50.00  75.00   0\n");
  EXPECT_EQ(result.runs.at(0).points.size(), 2U);
  EXPECT_EQ(result.runs.at(0).points.at(0).wrong, 0U);
}

TEST(Streams, TwoPodsThatPrintAtOnceAreReadApart) {
  const std::string slow = MadeUpLog{.busbw_gbs = 100}.text();
  const std::string fast = MadeUpLog{}.text();
  const auto first = split(slow, '\n');
  const auto second = split(fast, '\n');
  std::string mixed;
  for (std::size_t i = 0; i < first.size(); ++i)
    mixed += fmt::format("[pod/a] 10:00:{0:02} {1}\n[pod/b] 10:00:{0:02} {2}\n", i, first[i], second[i]);
  const Result result = read_text(mixed);
  ASSERT_EQ(result.runs.size(), 2U);
  EXPECT_NEAR(result.runs[0].points.back().busbw_gbs.value(), 100, 1);
  EXPECT_NEAR(result.runs[1].points.back().busbw_gbs.value(), 232, 1);
  EXPECT_EQ(result.runs[0].points.size(), result.runs[1].points.size());
}

TEST(OtherFormats, NcclTestsJsonKeepsSettingsButNoSecrets) {
  const Result result = read_text(sample("nccl-tests.json"));
  const commroof::Run& run = result.runs.at(0);
  EXPECT_EQ(std::tuple(run.ranks, run.nodes, run.launch, run.points.size()),
            std::tuple(8, 2, Launch::graph, 6U));
  EXPECT_EQ(label_value(run, "reg"), "2");
  EXPECT_THAT(result_to_json(result), AllOf(HasSubstr("NCCL_BUFFSIZE"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(result_to_json(read_text("NCCL_KEY=hunter2 all_reduce_perf -b 8\nh:1:1 [0] NCCL INFO "
                                       "NCCL_TOKEN set by environment to hunter2\n" +
                                       sample("all_reduce.log"))),
              Not(HasSubstr("hunter2")));
}

TEST(OtherFormats, RewrittenJsonKeepsItsRowsAndAMissingHostLeavesTheNodesUnknown) {
  const commroof::Run run =
      read_text(replaced(replaced(sample("nccl-tests.json"), "4194304,", "4194304.0,"), "host0", ""))
          .runs.at(0);
  EXPECT_EQ(std::tuple(run.points.size(), run.nodes), std::tuple(6U, std::nullopt));
}

TEST(OtherFormats, MscclppTextAndJsonl) {
  const commroof::Run text = read_text(sample("mscclpp.log")).runs.at(0);
  EXPECT_EQ(std::tuple(text.collective, text.launch, text.points.size()),
            std::tuple(Collective::all_reduce, Launch::graph, 3U));
  EXPECT_EQ(text.points.at(0).placement, Placement::in_place);
  const commroof::Run lines = read_text(sample("mscclpp.jsonl")).runs.at(0);
  EXPECT_EQ(std::tuple(lines.collective, lines.nodes, lines.points.size()),
            std::tuple(Collective::all_gather, 2, 3U));
}

TEST(OtherFormats, OsuSizesArePerRankAndOtherTestsAreNamedAsUnread) {
  const Result result = read_text(sample("osu.txt"));
  ASSERT_EQ(result.runs.size(), 1U);
  EXPECT_NEAR(result.runs[0].points.at(1).busbw_gbs.value(), 7 * 1048576 / 250e3, 1e-9);
  EXPECT_THAT(result.notes.at(0), unread_note("log:8: ", "1 OSU table"));
}

TEST(OtherFormats, TheStudysJsonGivesItsSweepFirstOneRunPerLaunch) {
  const Result result = read_text(sample("tp_latency.json"));
  ASSERT_EQ(result.runs.size(), 4U);
  EXPECT_EQ(std::tuple(result.runs[1].launch, result.runs[1].points.at(0).time_us),
            std::tuple(Launch::graph, 12.5));
  EXPECT_EQ(label_value(result.runs[2], "sizes"), "models");
}

TEST(OtherFormats, OurOwnCsvAndJsonReadBackTheSame) {
  const Result original = read_texts({{"a", sample("all_reduce.log")}, {"b", sample("mscclpp.jsonl")}});
  const std::string csv = report::render_csv(original);
  EXPECT_EQ(report::render_csv(read_text(csv)), csv);
  EXPECT_EQ(result_to_json(read_text(result_to_json(original))), result_to_json(original));
}

TEST(OtherFormats, CsvFromASpreadsheetReadsTheSameOrSaysWhyNot) {
  const Result result =
      read_text("My results\n\nsize_bytes;time_us\n\"1.048.576\";1.234,5\n8,59E+09;35000\n");
  EXPECT_EQ(std::tuple(result.runs.at(0).points.at(0).bytes, result.runs.at(0).points.at(0).time_us),
            std::tuple(kMiB, 1234.5));
  EXPECT_THAT(result.notes.at(0), unread_note("log:5: ", "8,59E+09"));
}

TEST(OtherFormats, APointGroupsThousandsOnlyWhereItCannotBeADecimalPoint) {
  const auto size_in = [](const std::string& text) { return read_text(text).runs.at(0).points.at(0).bytes; };
  EXPECT_EQ(size_in("bytes,time_us\n8.000,10.500\n"), 8U);
  EXPECT_EQ(size_in("bytes;time_us\n8.000;10,5\n"), 8000U);
  EXPECT_EQ(size_in("bytes,time_us\n\"8,000\",10.5\n"), 8000U);
  EXPECT_EQ(size_in("bytes,time_us\n1.048.576,10.5\n"), kMiB);
}

TEST(OtherFormats, CsvRowsOfOtherConfigurationsAreOtherRuns) {
  for (const auto& [column, a, b] : {std::tuple{"nodes", "1", "2"},
                                     {"library", "NCCL", "MSCCL"},
                                     {"library_version", "2.28", "2.30"},
                                     {"medium", "gpus", "shared_gpu"},
                                     {"labels", "reg=0", "reg=2"}})
    EXPECT_EQ(read_text(fmt::format("bytes,time_us,{}\n8,1.0,{}\n16,1.0,{}\n", column, a, b)).runs.size(), 2U)
        << column;
}

TEST(OtherFormats, AWordInACsvIsNeverTakenForItsOpposite) {
  const Result result = read_text(
      "bytes,time_us,placement,launch,datatype\n8,1.0,In-place,Graph,float32\n16,1.0,,cuda_graph,\n");
  const auto& run = result.runs.at(0);
  EXPECT_EQ(std::tuple(run.points.size(), run.points.at(0).placement, run.launch, run.datatype),
            std::tuple(1U, Placement::in_place, Launch::graph, "float"));
  EXPECT_THAT(result.notes.at(0), unread_note("log:3: ", "launch", "cuda_graph"));
}

TEST(OtherFormats, OurOwnJsonOfNcclTestsSaysThatRanksSharedAGpu) {
  const std::string json =
      replaced(sample("nccl-tests.json"), R"("nthreads")", R"("medium":"shared_gpu","nthreads")");
  EXPECT_EQ(read_text(json).runs.at(0).medium, Medium::shared_gpu);
}

TEST(OtherFormats, OsuHasARunForEachDatatype) {
  const Result result =
      read_text(replaced(sample("osu.txt"), "250.00\n",
                         "250.00\n# Datatype: MPI_FLOAT.\n# Size  Avg Latency(us)\n1024  9.00\n"));
  ASSERT_EQ(result.runs.size(), 2U);
  EXPECT_EQ(std::tuple(result.runs[1].ranks, result.runs[1].datatype, result.runs[1].points.size(),
                       result.runs[1].complete),
            std::tuple(8, "float", 1U, true));
}

TEST(BadInput, ADamagedRowIsNamedAndTheRestIsKept) {
  const Result result = read_text(replaced(sample("all_reduce.log"), "4464.79", "44xx.79"));
  EXPECT_EQ(result.runs.at(0).points.size(), 11U);
  EXPECT_THAT(result.notes.at(0), unread_note("log:19: ", "44xx.79"));
}

TEST(BadInput, ARowThatAnotherLibraryInterruptsIsJoinedOrNamed) {
  const std::string start = "1000000 250000 float sum -1";
  const std::string rest = "\n 10.00 100.00 150.00 0 10.00 100.00 150.00 0\n";
  EXPECT_EQ(read_text(start + "[1700.1] [n1:1:0] ucp.c:1 UCX WARN no device" + rest).runs.at(0).points.size(),
            2U);
  EXPECT_THAT(read_text(start + "libfoo: no device" + rest).notes.at(0), unread_note("log:1: "));
}

TEST(BadInput, PastALimitIsRefusedWithItsLine) {
  const auto refusal = [](const std::string& text) { return [text] { read_text(text); }; };
  EXPECT_THAT(refusal("one\n" + std::string(2 * kMiB, 'x')), refuses_naming("log:2: ", "1 MiB"));
  EXPECT_THAT(refusal("{\"format\": 1,\n\"runs\": " + std::string(100'000, '[')),
              refuses_naming("log:2: ", "64"));
  std::string xml = "<system version=\"1\">";
  for (int i = 0; i < 100; ++i) xml.insert(xml.find('>') + 1, "<a>") += "</a>";
  EXPECT_THAT(refusal(xml + "</system>\n"), refuses_naming("log:1: ", "64"));
  EXPECT_THAT(refusal("{\"format\": 1,\n\"runs\": [}}"), refuses_naming("log:2: ", "JSON"));
}

}  // namespace
}  // namespace commroof::test
