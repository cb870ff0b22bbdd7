#include "analysis/link_budget.hpp"
#include "diagnosis/finding.hpp"
#include "support/answers.hpp"
#include "support/process.hpp"
#include "support/samples.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

constexpr const char* kEightNics =
    "NET/IB : Using [0]m0:1/IB [1]m1:1/IB [2]m2:1/IB [3]m3:1/IB [4]m4:1/IB [5]m5:1/IB [6]m6:1/IB [7]m7:1/IB";
constexpr const char* kViaSocket = "Channel 00/0 : 7[7] -> 8[0] [send] via NET/Socket/0";
constexpr const char* kViaShm = "Channel 00 : 0[0] -> 1[1] via SHM/direct/direct";
constexpr const char* kViaGdr = "Channel 00/0 : 7[7] -> 8[0] [send] via NET/IB/0/GDRDMA";

TEST(Check, HealthyLogsRaiseNoAlarm) {
  EXPECT_EQ(answer_to(MadeUpLog{.debug = {"NET/IB : No device found.", "Using network Socket"}}),
            "info: as-expected");
  EXPECT_EQ(answer_to(with_nics(read_text(sample("all_gather-2021.log")), "2x200")), "info: as-expected");
  EXPECT_EQ(answer_to(MadeUpLog{.gpu = "NVIDIA H200", .busbw_gbs = 478}),
            "info: as-expected busbw-not-physical");
  EXPECT_EQ(answer_to(replaced(MadeUpLog{}.text(), "# Out of bounds values : 0 OK\n", "")),
            "info: as-expected");
  EXPECT_EQ(answer_to(MadeUpLog{}.text() +
                      "node1:100:101 [0] ibv.cc:1 NCCL WARN Failed to open libibverbs.so[.1]\n"
                      "node1:100:101 [0] ibvwrap.cc:123 NCCL WARN lib wrapper not initialized.\n"),
            "info: as-expected");
}

TEST(Check, AnotherTunerIsSeenInTheLog) {
  const auto sees_one = [](const char* line) {
    return find_clue(read_text(MadeUpLog{.debug = {line}}.text()).runs.at(0).clues,
                     Clue::Kind::tuner_plugin) != nullptr;
  };
  EXPECT_TRUE(sees_one("TUNER/Plugin: Using nccl_ofi_tuner (v3)"));
  EXPECT_FALSE(sees_one("TUNER/Plugin: Using internal tuner plugin."));
}

TEST(Check, WithoutAFactThatMattersThereIsNoVerdict) {
  EXPECT_EQ(answer_to(two_nodes(24)), "info: cannot-tell");
  EXPECT_EQ(answer_to(MadeUpLog{.gpu = "NVIDIA GeForce RTX 4090", .busbw_gbs = 4, .debug = {kViaShm}}),
            "info: cannot-tell");
  // Two of four GPUs without a switch have a third of their links between them.
  EXPECT_EQ(answer_to(MadeUpLog{.gpus_per_host = 2, .busbw_gbs = 75}), "info: cannot-tell");
}

TEST(Check, ARemedyDoesNotAskForATopologyThatWasGiven) {
  const auto remedy = [](const std::string& text) {
    return diagnosis::diagnose(read_text(text)).at(0).remedy.value_or("");
  };
  for (const auto& [gpu, busbw_gbs] : {std::pair("NVIDIA GH200", 70.0), std::pair("NVIDIA Z1", 100.0)}) {
    const std::string log = MadeUpLog{.gpus_per_host = 2, .gpu = gpu, .busbw_gbs = busbw_gbs}.text();
    EXPECT_THAT(remedy(log), HasSubstr("nvidia-smi topo")) << gpu;
    EXPECT_THAT(remedy(log + "\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tNV18\t0-7\nGPU1\tNV18\t X \t0-7\n"),
                AllOf(Not(IsEmpty()), Not(HasSubstr("nvidia-smi topo"))))
        << gpu;
  }
}

TEST(Check, ALowPeakIsAFaultOnlyOnceTheCurveIsFlat) {
  EXPECT_EQ(answer_to(MadeUpLog{.busbw_gbs = 150}), "below-expected");
  EXPECT_EQ(answer_to(MadeUpLog{.busbw_gbs = 190, .largest = 64 * kMiB}), "not-saturated");
  Result networked = read_text(two_nodes(96).text());
  networked.runs[0].given_nics = "8x200";
  EXPECT_EQ(answer_to(networked), "below-expected");
  networked.runs[0].given_nics = "4x200";
  EXPECT_EQ(answer_to(networked), "info: as-expected");
}

TEST(Check, WrongDataIsAnErrorButRoundingIsNot) {
  EXPECT_EQ(answer_to(replaced(MadeUpLog{}.text(), "0 OK", "2 FAILED")), "wrong-results");
  const std::string unfooted = replaced(sample("all_gather-2021.log"), "# Out of bounds values : 0 OK\n", "");
  EXPECT_EQ(answer_to(replaced(unfooted, "0e+00", "5e-07")), "info: cannot-tell");
  EXPECT_EQ(answer_to(replaced(unfooted, "0e+00", "1e+00")), "wrong-results");
}

TEST(Check, CopiesThatDidNotJoinAreFoundHoweverTheyInterleave) {
  const std::string copy = MadeUpLog{}.text();
  const std::size_t rows = copy.find("     1048576");
  EXPECT_THAT(answer_to(copy.substr(0, rows) + copy + copy.substr(rows)),
              ::testing::StartsWith("single-rank"));
  EXPECT_EQ(answer_to(copy + copy), "info: as-expected");
}

TEST(Check, AnEarlyEndIsAnErrorWithARemedyByItsMessage) {
  const std::string log = two_nodes(24).text();
  const std::string start = log.substr(0, log.find("     4194304"));
  EXPECT_EQ(answer_to(start), "run-aborted");
  const auto failed = diagnosis::diagnose(read_text(
      start + "a:100:9 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion with error 12, opcode 0\n"));
  EXPECT_EQ(failed.at(0).id, FindingId::run_aborted);
  EXPECT_THAT(failed.at(0).remedy.value(), HasSubstr("GID"));
}

TEST(Check, ACauseInTheDebugLinesOutranksItsSymptom) {
  EXPECT_EQ(answer_to(two_nodes(3, {kViaSocket})), "socket-fallback");
  EXPECT_EQ(answer_to(fmt::format("a:1:1 [0] NCCL INFO {0}\nb:1:1 [0] NCCL INFO {0}\n", kViaSocket)),
            "socket-fallback");
  EXPECT_EQ(answer_to(two_nodes(10, {replaced(kViaGdr, "/GDRDMA", "")})), "gdr-off");
  EXPECT_EQ(
      answer_to(two_nodes(190, {"GPU Direct RDMA Disabled for GPU 1 / HCA 7 (distance 7 > 4)", kViaGdr})),
      "info: cannot-tell");
  EXPECT_EQ(answer_to(MadeUpLog{.busbw_gbs = 7, .debug = {kViaShm}}), "shm-fallback");
  EXPECT_EQ(
      answer_to(MadeUpLog{.busbw_gbs = 7, .debug = {"NCCL_P2P_LEVEL set by environment to LOC", kViaShm}}),
      "p2p-disabled");
  EXPECT_EQ(
      answer_to("$ NCCL_P2P_DISABLE=1 \\\n  ./all_reduce_perf -g 8\n" + MadeUpLog{.busbw_gbs = 7}.text()),
      "p2p-disabled");
  EXPECT_EQ(answer_to(two_nodes(24, {"Setting affinity for GPU 0 to 01,00000001"})), "cpu-affinity");
  EXPECT_EQ(answer_to(two_nodes(
                12, {"Pattern 4, crossNic 0, nChannels 1, bw 12.0/12.0, type NVL/SYS, sameChannels 1"})),
            "cpu-affinity");
}

TEST(Check, AForcedProtocolIsAWarningUnlessItHasAGoodReason) {
  EXPECT_EQ(answer_to(MadeUpLog{.busbw_gbs = 110, .debug = {"NCCL_PROTO set by environment to LL"}}),
            "protocol-pinned");
  EXPECT_EQ(answer_to(two_nodes(96, {"NCCL_ALGO set by environment to Ring"})),
            "info: protocol-pinned cannot-tell");
  EXPECT_EQ(answer_to(two_nodes(
                96, {"NET/OFI Setting NCCL_PROTO to \"simple\"", "NCCL_PROTO set by environment to simple"})),
            "info: protocol-pinned cannot-tell");
}

TEST(Check, IdleNicsAreToldFromATrimmedLog) {
  const Strings one_nic{kEightNics, kViaGdr, replaced(kViaGdr, "00/0", "01/0")};
  EXPECT_EQ(answer_to(two_nodes(24, one_nic)), "nics-underused");
  EXPECT_EQ(answer_to(two_nodes(190, one_nic)), "info: cannot-tell");
  EXPECT_EQ(answer_to(two_nodes(24, {"NCCL_IB_HCA set to m0", "NET/IB : Using [0]m0:1/IB"})),
            "nics-underused");
}

TEST(Check, PcieFaultsCountOnlyWhereTheyMatter) {
  const std::string lspci = sample("lspci.txt");
  EXPECT_EQ(answer_to(lspci), "info: cannot-tell");
  EXPECT_EQ(answer_to(replaced(lspci, "SrcValid-", "SrcValid+")), "acs-iommu-on");
  EXPECT_EQ(answer_to(replaced(lspci, "(downgraded), Width x16", "(downgraded), Width x8")),
            "pcie-downgraded");
}

TEST(Check, ThePlaceholderPcieLinkOfAGb10IsNoFault) {
  const auto lspci = [](std::string_view device) {
    return fmt::format(
        "000f:01:00.0 VGA compatible controller: NVIDIA Corporation {} (rev a1)\n"
        "\t\tLnkCap:\tPort #0, Speed 2.5GT/s, Width x16\n\t\tLnkSta:\tSpeed 2.5GT/s, Width x1 (downgraded)\n",
        device);
  };
  EXPECT_EQ(answer_to(lspci("GB20B [GB10]")), "info: cannot-tell");
  EXPECT_EQ(answer_to(lspci("Device 2e12")), "info: cannot-tell");
  EXPECT_EQ(answer_to(lspci("GB202 [GeForce RTX 5090]")), "pcie-downgraded");
  EXPECT_EQ(
      answer_to(lspci("GB20B [GB10]") + "0002:01:00.0 Ethernet controller: Mellanox Technologies MT2910\n"
                                        "\t\tLnkSta:\tSpeed 32GT/s, Width x2 (downgraded)\n"),
      "pcie-downgraded");

  const auto nvidia_smi = [](std::string_view gpu) {
    return fmt::format("    Product Name    : NVIDIA {}\n        Max    : 16x\n        Current    : 1x\n",
                       gpu);
  };
  EXPECT_EQ(answer_to(nvidia_smi("GB10")), "info: cannot-tell");
  EXPECT_EQ(answer_to(nvidia_smi("L40S")), "pcie-downgraded");
}

TEST(Check, WhatNvmlSaysOfAGb10sPcieLinkIsNeitherAFaultNorALimit) {
  const auto measured_on = [](const char* name) {
    Host host = switched_host(1);
    host.before.gpus.at(0) = {
        .name = name, .uuid = "GPU-0", .pcie = PcieLink{1, 1}, .pcie_max = PcieLink{1, 16}};
    return Result{.hosts = {host}, .runs = {ideal_run(host, 1, 20, 20)}};
  };
  EXPECT_THAT(answer_to(measured_on("NVIDIA L40S")), testing::HasSubstr("pcie-downgraded"));
  const Result spark = measured_on("NVIDIA GB10");
  EXPECT_THAT(answer_to(spark), testing::Not(testing::HasSubstr("pcie-downgraded")));
  EXPECT_GT(analysis::gpu_pcie_budget(spark, spark.runs.at(0)).value().line_gbs, 200.0 / 8);
}

TEST(Check, TheHostCommonToTheSlowPairsIsNamed) {
  std::vector<std::pair<std::string, std::string>> files;
  const Strings hosts{"n1", "n2", "n3", "n4"};
  for (const std::string& a : hosts) {
    for (const std::string& b : hosts) {
      if (a < b)
        files.emplace_back(
            a + b, MadeUpLog{.hosts = {a, b}, .busbw_gbs = a == "n3" || b == "n3" ? 90.0 : 185.0}.text());
    }
  }
  const diagnosis::Finding top = top_finding(read_texts(files));
  EXPECT_EQ(top.id, FindingId::slow_node);
  EXPECT_THAT(top.hosts, ElementsAre("n3"));
}

TEST(Check, AFatalWarningAfterTheLastRowCountsIfNoFooterFollows) {
  EXPECT_EQ(answer_to(replaced(two_nodes(24).text(), "# Out of bounds values : 0 OK",
                               "a:100:9 [0] ib.cc:1 NCCL WARN Got completion with status=12")),
            "ib-unreachable");
  EXPECT_EQ(answer_to(std::string("[rank3]:[E] Watchdog caught collective operation timeout: WorkNCCL\n")),
            "run-aborted");
}

TEST(Check, AHealthyPeakDoesNotHideACollapseOrAnImpossibleFigure) {
  EXPECT_EQ(answer_to(slowed(read_text(MadeUpLog{}.text()), 2,
                             [](const Point& at) { return at.bytes == 4 * kGiB; })),
            "bandwidth-drop");
  EXPECT_EQ(answer_to(MadeUpLog{.busbw_gbs = 519}), "info: cannot-tell");
}

TEST(Check, HostsInOneNvLinkDomainAreOneNode) {
  const Strings debug{"comm 0x1 rank 0 nRanks 8 nNodes 1 localRanks 8 localRank 0 MNNVL 1",
                      "NET/IB : GPU Direct RDMA Disabled for HCA 0"};
  EXPECT_EQ(
      answer_to(MadeUpLog{
          .hosts = {"a", "b"}, .gpus_per_host = 4, .gpu = "NVIDIA GB200", .busbw_gbs = 829, .debug = debug}),
      "info: as-expected");
}

TEST(Check, ASettingThatLimitsBandwidthIsQuotedAndNotBlamedOnItsHost) {
  const MadeUpLog limited{
      .hosts = {"c"}, .busbw_gbs = 40, .debug = {"NCCL_MAX_NCHANNELS set by environment to 2."}};
  const auto findings = diagnosis::diagnose(read_texts({{"a", MadeUpLog{.hosts = {"a"}}.text()},
                                                        {"b", MadeUpLog{.hosts = {"b"}}.text()},
                                                        {"c", limited.text()}}));
  EXPECT_EQ(findings.at(0).id, FindingId::below_expected);
  EXPECT_THAT(findings.at(0).evidence.at(1).text, HasSubstr("NCCL_MAX_NCHANNELS=2"));
}

TEST(Check, AStoredNoteCannotPassForAFindingOfARule) {
  Result result = read_text(two_nodes(24).text());
  result.notes.emplace_back().id = "as-expected";
  result.notes.emplace_back(NoteId::left_out, "One size was left out.");
  EXPECT_EQ(answer_to(result), "info: cannot-tell note left-out");
}

using NodeLogs = InFolder;

TEST_F(NodeLogs, CheckExplainsAFolderWithSlowAndFailedNodes) {
  for (const auto& [host, busbw_gbs] :
       {std::pair{"n1", 230.0}, {"n2", 231.0}, {"n3", 229.0}, {"n4", 145.0}, {"n5", 175.0}})
    write(fmt::format("logs/{}.log", host), MadeUpLog{.hosts = {host}, .busbw_gbs = busbw_gbs}.text());
  write("logs/n6.log", "n6:7:8 [0] ib.cc:1 NCCL WARN NET/IB : Got completion with error 12, opcode 0\n");
  expect_snapshot("check-nodes.txt", shell("commroof check logs").out);
}

TEST(Budgets, ComeFromATopologyBeforeTheGpusName) {
  const auto budget = [](const MadeUpLog& log, const char* topology) {
    const Result result =
        read_texts({{"log", log.text()}, {"topology", topology != nullptr ? sample(topology) : ""}});
    return analysis::link_budget(result, result.runs.at(0)).value();
  };
  EXPECT_TRUE(budget({.gpus_per_host = 2, .gpu = kH100}, nullptr).assumed);
  EXPECT_EQ(budget({.gpus_per_host = 2, .gpu = kH100}, "topo.txt").line_gbs, 150);
  EXPECT_EQ(budget({.gpus_per_host = 4, .gpu = kH100}, "topo.txt").line_gbs, 450);
  EXPECT_EQ(budget({.gpus_per_host = 2}, "topo.xml").line_gbs, 300);
  EXPECT_EQ(budget({.gpus_per_host = 4}, "topo.xml").links, "PCIe Gen4 x16");
  EXPECT_EQ(budget(two_nodes(24), "topo.xml").line_gbs, 25);
}

}  // namespace
}  // namespace commroof::test
