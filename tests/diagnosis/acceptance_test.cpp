#include <nlohmann/json.hpp>
#include <random>

#include "support/curve_log.hpp"
#include "support/process.hpp"
#include "support/reading.hpp"

namespace commroof::test {
namespace {

class Acceptance : public InFolder {
 protected:
  void add(const CurveLog& log) const { write("logs/" + log.host + ".log", log.text()); }

  void add_fleet(int hosts) const {
    std::mt19937 random(1);
    std::normal_distribution<double> normal;
    for (int i = 0; i < hosts; ++i)
      add({.host = fmt::format("n{:04}", i),
           .latency_us = 18 + (0.7 * normal(random)),
           .busbw_gbs = 475 + (5 * normal(random))});
  }

  [[nodiscard]] nlohmann::json checked(const std::string& arguments) const {
    return nlohmann::json::parse(shell("commroof check --json " + arguments).out);
  }

  /// Returns each row that does not pass, as in "n3 fail slow-node".
  [[nodiscard]] Strings rows_that_do_not_pass(const std::string& arguments = "logs") const {
    Strings rows;
    const nlohmann::json json = checked(arguments);
    for (const nlohmann::json& row : json.at("host_verdicts")) {
      if (row.at("result") == "pass") continue;
      rows.push_back(fmt::format("{} {} {}",
                                 row.at(row.at("host").is_null() ? "file" : "host").get<std::string>(),
                                 row.at("result").get<std::string>(), join(row.at("findings"), " ")));
    }
    return rows;
  }

  [[nodiscard]] std::string outcome_of(const std::string& arguments) const {
    return fmt::format("{} {}", shell("commroof check " + arguments).code,
                       checked(arguments).at("findings").at(0).at("id").get<std::string>());
  }
};

TEST_F(Acceptance, NamesExactlyThePlantedHostsAmongAThousandWorstFirst) {
  add_fleet(1000);
  add({.host = "n0107", .busbw_gbs = 392});
  add({.host = "n0333", .busbw_gbs = 200});
  add({.host = "n0512", .latency_us = 31});
  add({.host = "n0700", .ranks = 7, .busbw_gbs = 462});
  write("logs/n0850.log",
        CurveLog{.host = "n0850"}.header() +
            "n0850: Test CUDA failure common.cu:1 'an illegal memory access was encountered'\n");
  write("logs/n0999.log", "");
  EXPECT_THAT(rows_that_do_not_pass(),
              ElementsAre(testing::StartsWith("n0850 fail"), "n0999 fail no-measurement",
                          "n0333 fail slow-node below-expected", "n0512 fail slow-node",
                          "n0107 fail slow-node", "n0700 fail missing-gpu"));
  EXPECT_EQ(checked("logs").at("failed_hosts"),
            Strings({"n0850", "n0999", "n0333", "n0512", "n0107", "n0700"}));
  EXPECT_THAT(unwrapped(shell("commroof check logs").out), HasSubstr("Of 1000 hosts, 6 fail and 994 pass."));
}

TEST_F(Acceptance, AHostIsShownWithItsRunOnTheMostGpus) {
  add_fleet(3);
  write("logs/half.log", CurveLog{.host = "n0001", .ranks = 4, .busbw_gbs = 470}.text());
  const nlohmann::json rows = checked("logs").at("host_verdicts");
  ASSERT_EQ(rows.size(), 3U);
  for (const nlohmann::json& row : rows) EXPECT_EQ(row.at("ranks"), 8) << row;
}

TEST_F(Acceptance, AReportAmongTheLogsIsNoForeignFile) {
  add_fleet(3);
  const Outcome outcome = shell("commroof report logs -o logs/report >/dev/null && commroof check logs");
  EXPECT_THAT(outcome.out, testing::StartsWith("Verdict: Normal."));
  EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("report.html")));
}

TEST_F(Acceptance, AStrayLogIsNoHostToDrain) {
  add_fleet(4);
  write("logs/submit.log", "Submitted batch job 4117\n");
  write("logs/n0009.log", "");
  EXPECT_EQ(checked("logs").at("failed_hosts"), Strings{"n0009"});
}

TEST_F(Acceptance, AHostDoesNotFailForAnUnfitTestNorPassForBeingLikeTheOthers) {
  for (const char* host : {"a", "b", "c"}) add({.host = host, .gpu = "NVIDIA X1"});
  add({.host = "d", .largest = 2 * kMiB});
  EXPECT_THAT(rows_that_do_not_pass(),
              testing::UnorderedElementsAre("a unknown cannot-tell", "b unknown cannot-tell",
                                            "c unknown cannot-tell", "d unknown not-saturated"));
  EXPECT_THAT(checked("logs").at("failed_hosts"), IsEmpty());
}

TEST_F(Acceptance, OnlyTheCulpritOfSlowPairsFails) {
  for (const auto& [first, second] : {std::pair{"a", "b"}, {"c", "d"}, {"a", "c"}, {"b", "d"}, {"b", "c"}}) {
    write(fmt::format("logs/{}{}.log", first, second),
          MadeUpLog{.hosts = {first, second}, .busbw_gbs = *second == 'd' ? 90.0 : 190.0}.text());
  }
  EXPECT_THAT(rows_that_do_not_pass("logs --nics 8x200"), ElementsAre("d fail slow-node"));
}

TEST_F(Acceptance, NeitherHostOfALoneSlowPairIsDrained) {
  for (const auto& [first, second] : {std::pair{"a", "b"}, {"c", "d"}, {"e", "f"}})
    write(fmt::format("logs/{}.log", first),
          MadeUpLog{.hosts = {first, second}, .busbw_gbs = *first == 'c' ? 90.0 : 190.0}.text());
  EXPECT_THAT(rows_that_do_not_pass("logs --nics 8x200"),
              ElementsAre("c unknown slow-node below-expected", "d unknown slow-node below-expected"));
}

TEST_F(Acceptance, AHostOnWhichPdshCouldNotStartTheTestFails) {
  write("all.log", CurveLog{.host = "a"}.text() + "pdsh@login: b: ssh exited with exit code 127\n" +
                       CurveLog{.host = "c"}.text());
  EXPECT_THAT(rows_that_do_not_pass("all.log"), ElementsAre("b fail no-measurement"));
}

TEST_F(Acceptance, LogsThatAllSayLocalhostAreListedByFile) {
  for (const int i : {1, 2, 3})
    write(fmt::format("logs/{}.log", i),
          CurveLog{.host = "localhost", .busbw_gbs = i == 2 ? 200.0 : 475.0}.text());
  EXPECT_THAT(rows_that_do_not_pass(), ElementsAre("logs/2.log fail slow-node below-expected"));
  write("logs/2.log", CurveLog{.host = "localhost", .ranks = 7}.text());
  EXPECT_THAT(rows_that_do_not_pass(), ElementsAre("logs/2.log fail missing-gpu"));
  EXPECT_THAT(checked("logs").at("findings").at(0).at("hosts"), IsEmpty());
}

TEST_F(Acceptance, StrictFailsWhatCannotBeJudged) {
  add({.gpu = "NVIDIA X1"});
  EXPECT_EQ(outcome_of("logs"), "0 cannot-tell");
  EXPECT_EQ(outcome_of("logs --strict"), "1 cannot-tell");
  EXPECT_EQ(outcome_of("logs --strict --gpu h100"), "0 as-expected");
  EXPECT_EQ(outcome_of("logs --strict --min-busbw 450"), "0 meets-bar");
}

TEST_F(Acceptance, ABarReplacesTheHealthyFigureInBothDirections) {
  add({.latency_us = 70, .busbw_gbs = 360});
  EXPECT_EQ(outcome_of("logs --min-busbw 350"), "1 high-latency");
  EXPECT_EQ(outcome_of("logs --max-latency-us 80"), "1 below-expected");
  EXPECT_EQ(outcome_of("logs --min-busbw 350 --max-latency-us 80"), "0 meets-bar");
  add({});
  EXPECT_EQ(outcome_of("logs --min-busbw 480"), "1 below-bar");
  EXPECT_EQ(outcome_of("logs --max-latency-us 15"), "1 below-bar");
  EXPECT_EQ(checked("logs --min-busbw 480").at("failed_hosts"), Strings{"node1"});
}

TEST_F(Acceptance, ABareNumberIsForAllReduce) {
  write("logs/a.log",
        CurveLog{}.text() + CurveLog{.collective = Collective::all_gather, .busbw_gbs = 360}.text());
  EXPECT_EQ(outcome_of("logs --min-busbw 450"), "0 meets-bar");
  EXPECT_EQ(outcome_of("logs --min-busbw 450 --min-busbw all_gather=370"), "1 below-bar");
}

TEST_F(Acceptance, ABarThatCannotBeCheckedIsNotPassed) {
  write("large.log", MadeUpLog{}.text());
  write("four.log", CurveLog{.ranks = 4, .busbw_gbs = 365}.text());
  for (const char* bar : {"--max-latency-us 30", "--min-busbw alltoall=10", "--reference four.log"})
    EXPECT_EQ(outcome_of(fmt::format("large.log {}", bar)), "1 bar-unchecked") << bar;
  EXPECT_THAT(rows_that_do_not_pass("large.log --min-busbw alltoall=10"),
              ElementsAre("node1 unknown bar-unchecked"));
  for (const char* bar :
       {"--min-busbw 0", "--min-busbw fast", "--min-busbw nothing=3", "--tolerance 5", "--reference none"})
    EXPECT_EQ(shell(fmt::format("commroof check large.log {}", bar)).code, 2) << bar;
}

TEST_F(Acceptance, AReferenceIsMatchedAtTheSizesThatBothHave) {
  write("golden.log", CurveLog{}.text());
  add({.busbw_gbs = 440, .largest = 512 * kMiB});
  EXPECT_EQ(outcome_of("logs --reference golden.log"), "0 meets-bar");
  EXPECT_EQ(outcome_of("logs --reference golden.log --tolerance 5%"), "1 below-bar");
  add({.latency_us = 26});
  EXPECT_EQ(outcome_of("logs --reference golden.log"), "1 below-bar");
}

TEST_F(Acceptance, AHypercubeMeetsItselfAsAReference) {
  write("hypercube.csv",
        "collective,ranks,nodes,bytes,time_us,algbw_gbs,busbw_gbs\n"
        "hypercube,4,1,1073741824,10000,80.53,80.53\n");
  EXPECT_EQ(outcome_of("hypercube.csv --reference hypercube.csv"), "0 meets-bar");
}

TEST_F(Acceptance, AReferenceHoldsForSizesThatAreTheShareOfOneRank) {
  const std::string header =
      "$ mpirun -np 8 ./osu_allgather -d cuda\n"
      "# OSU NCCL-CUDA Allgather Latency Test v7.3\n"
      "# Size       Avg Latency(us)\n";
  write("fast.log", header + "1048576  100.00\n");
  write("slow.log", header + "1048576  120.00\n");
  EXPECT_EQ(outcome_of("fast.log --reference fast.log"), "0 meets-bar");
  EXPECT_EQ(outcome_of("slow.log --reference fast.log"), "1 below-bar");
}

TEST_F(Acceptance, ARunWithAnRmsNormDoesNotStandForThePlainAllReduce) {
  std::string with_norm = CurveLog{.latency_us = 26}.text();
  with_norm.insert(with_norm.find("#  Rank"), "# Epilogue: rmsnorm:4096 (each time includes more)\n");
  write("norm.log", with_norm);
  write("slow.log", CurveLog{.latency_us = 26}.text());
  write("fast.log", CurveLog{.latency_us = 15}.text());
  EXPECT_THAT(checked("slow.log --reference norm.log").dump(),
              AllOf(HasSubstr("bar-unchecked"), Not(HasSubstr("meets-bar"))));
  EXPECT_THAT(checked("fast.log norm.log --max-latency-us 20").dump(),
              AllOf(HasSubstr("meets-bar"), Not(HasSubstr("below-bar"))));
  EXPECT_THAT(checked("norm.log --max-latency-us 20").dump(), HasSubstr("below-bar"));
}

TEST_F(Acceptance, AReferenceHoldsOnlyForItsOwnKindOfGpu) {
  write("golden/a100.log", CurveLog{.host = "old", .gpu = "NVIDIA A100-SXM4-80GB", .busbw_gbs = 230}.text());
  add({.busbw_gbs = 360});
  EXPECT_EQ(shell("commroof check logs --reference golden").code, 1);
  EXPECT_THAT(checked("logs --reference golden").dump(), HasSubstr("bar-unchecked"));
  write("golden/h100.log", CurveLog{.host = "new", .gpu = "H100 SXM"}.text());
  EXPECT_EQ(outcome_of("logs --reference golden"), "1 below-bar");
}

TEST_F(Acceptance, APcieMachineIsNormalOnlyAboveWhatHalfOfItsLinkCarries) {
  add({.gpu = "NVIDIA L40S", .ranks = 4, .busbw_gbs = 22});
  EXPECT_EQ(outcome_of("logs --link pcie4"), "0 as-expected");
  add({.gpu = "NVIDIA L40S", .ranks = 4, .busbw_gbs = 15});
  EXPECT_EQ(outcome_of("logs --link pcie4"), "0 cannot-tell");
  EXPECT_THAT(checked("logs --link pcie4").dump(), HasSubstr("typical of PCIe machines"));
}

using RunWithABar = WithMpi;

TEST_F(RunWithABar, FailsWithoutStrict) {
  const Outcome outcome =
      shell("commroof run --backend mpi --ranks 2 --quick --max-bytes 64K --min-busbw 100000 -o out");
  EXPECT_EQ(outcome.code, 1) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("below-bar"));
}

TEST_F(RunWithABar, NeverOverwritesItsReference) {
  const std::string run = "commroof run --backend mpi --ranks 2 --quick --max-bytes 64K -o out";
  ASSERT_EQ(shell(run).code, 0);
  const std::string stored = read("out/result.json");
  for (const char* reference : {"out", "./out/result.json"})
    EXPECT_THAT(shell(fmt::format("{} --overwrite --reference {}", run, reference)).err,
                HasSubstr("holds the reference"));
  EXPECT_EQ(read("out/result.json"), stored);
}

}  // namespace
}  // namespace commroof::test
