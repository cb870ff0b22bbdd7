#include "support/curve_log.hpp"
#include "support/process.hpp"
#include "support/reading.hpp"

namespace commroof::test {
namespace {

TEST(SizeTable, OneMeasurementReadsAlikeInEveryLayout) {
  for (const char* text :
       {"| Message size | Time (ms) | Bus BW (GB/s) |\n|---|---|---|\n| **1 GB** | 4.00 | 469.76 |\n",
        "| payload | busbw | algbw |\n| 1GiB | 469.76GBps | 268.44GBps |\n",
        "| Size (MB) | Latency | busbw |\n| 1,024 | 4000 µs | 469,76 |\n",
        "size_mb,time_ms,busbw_gbps\n1024,4.00,469.76\n",
        "   size    time   algbw   busbw\n    (B)    (us)  (GB/s)  (GB/s)\n 1_073_741_824  4000.0  268.44  "
        "469.76\n",
        "n1: Size (Bytes)   Description   Duration   Throughput (Gbps)   BusBW (Gbps)\n"
        "n1: -------------\nn1: 1.0 GB   268435456x4   4.000 ms   4294.967   3758.096\n"}) {
    const Result result = read_text(text);
    ASSERT_EQ(result.runs.size(), 1) << text;
    const commroof::Run& run = result.runs[0];
    EXPECT_TRUE(run.collective == Collective::all_reduce && run.ranks == 8) << text;
    EXPECT_EQ(run.points.at(0).bytes, kGiB) << text;
    EXPECT_NEAR(run.points[0].time_us, 4000, 1) << text;
    EXPECT_NEAR(run.points[0].busbw_gbs.value(), 469.76, 0.01) << text;
    EXPECT_THAT(result.notes, IsEmpty());
  }
}

TEST(SizeTable, ColumnsSideBySideAndCollectivesInTurnAreSeparateRuns) {
  const Result columns = read_text(
      "| Message size | Old (us) | New (us) | Speedup |\n| 32 KB | 48 | 26 | 1.8x |\n| 1 MB | 90 | 60 | 1.5x "
      "|\n");
  ASSERT_EQ(columns.runs.size(), 2);
  EXPECT_EQ(label_value(columns.runs[1], "column"), "Old");
  EXPECT_EQ(columns.runs[1].points.at(1).time_us, 90);
  const Result rows = read_text(
      "| op | GPUs | size | busbw |\n| AllReduce | 4 | 1M | 30 |\n| AllGather | 4 | 1M | 20 |\n| AllReduce | "
      "4 | 1G | 300 |\n");
  ASSERT_EQ(rows.runs.size(), 2);
  EXPECT_EQ(rows.runs[0].points.size(), 2);
  EXPECT_NEAR(rows.runs[0].points[1].time_us, 1.5 * kGiB / 300e3, 1e-6);
}

TEST(SizeTable, WhatCannotBeReadIsNamed) {
  const std::string only_busbw = "| size | busbw |\n| 1G | 300 |\n";
  EXPECT_THAT(read_text(only_busbw).notes, ElementsAre(unread_note("log:1", "--ranks")));
  EXPECT_EQ(read_text(only_busbw, {.collective = Collective::all_reduce, .ranks = 4}).runs.size(), 1);
  EXPECT_THAT(read_text(replaced(sample("size-table.md"), "256MiB", "large")).notes,
              ElementsAre(unread_note("log:6")));
  EXPECT_THAT(read_text("| Size | Time (s) |\n| 1 GB | 4 |\n").runs, IsEmpty());
}

using SizeTables = InFolder;

TEST_F(SizeTables, AreJudgedOnceTheHardwareIsNamed) {
  write("table.md", sample("size-table.md"));
  EXPECT_THAT(shell("commroof check table.md --nodes 1").out, HasSubstr("--gpu"));
  EXPECT_THAT(shell("commroof check table.md --nodes 1 --gpu h200").out, HasSubstr("Verdict: Normal."));
  EXPECT_THAT(shell("commroof check table.md --nodes 1 --gpu b200").out, HasSubstr("below-expected"));
}

TEST_F(SizeTables, OfCommroofsOwnReportsAreNotReadAsMeasurements) {
  write("logs/a.log", CurveLog{}.text());
  ASSERT_EQ(
      shell("commroof report logs -o logs/report; commroof expect all_reduce --gpu a100 -o logs/expect").code,
      0);
  EXPECT_THAT(shell("commroof import logs --json").out,
              AllOf(HasSubstr(R"("tool": "nccl-tests")"), Not(HasSubstr(R"("tool": "table")"))));
}

}  // namespace
}  // namespace commroof::test
