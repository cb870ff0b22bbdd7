// Slow hardware is never called normal, and healthy hardware never slow.

#include "diagnosis/verdict.hpp"

#include "support/answers.hpp"
#include "support/curve_log.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "support/samples.hpp"

namespace commroof::test {
namespace {

using ::testing::StartsWith;

Result healthy_a100() { return read_text(MadeUpLog{}.text()); }

TEST(NoFalseNormal, AHoleAnywhereInTheCurveIsFound) {
  for (Bytes from = 2 * kMiB; from <= 4 * kGiB; from *= 4) {
    for (const Bytes to : {from, 8 * from}) {
      const auto is_in_hole = [&](const Point& point) { return point.bytes >= from && point.bytes <= to; };
      EXPECT_THAT(answer_to(slowed(healthy_a100(), 8, is_in_hole)), StartsWith("bandwidth-drop")) << from;
    }
  }
  const auto is_large = [](const Point& point) { return point.bytes >= 64 * kMiB; };
  EXPECT_EQ(answer_to(slowed(read_text(two_nodes(24).text()), 6, is_large)), "bandwidth-drop");
}

TEST(NoFalseAlarm, OneLateIterationOrASlowFirstSizeIsNoHole) {
  EXPECT_EQ(answer_to(slowed(healthy_a100(), 8,
                             [](const Point& at) {
                               return at.bytes == 4 * kMiB && at.placement == Placement::out_of_place;
                             })),
            "info: as-expected");
  EXPECT_EQ(answer_to(slowed(healthy_a100(), 8, [](const Point& at) { return at.bytes == kMiB; })),
            "info: as-expected");
}

TEST(NoFalseNormal, SlowInPlaceTimesAreFound) {
  const auto in_place = [](const Point& point) { return point.placement == Placement::in_place; };
  EXPECT_EQ(answer_to(slowed(healthy_a100(), 1.5, in_place)), "slow-in-place");
  EXPECT_EQ(answer_to(slowed(healthy_a100(), 1.8,
                             [&](const Point& at) { return in_place(at) && at.bytes < 64 * kMiB; })),
            "slow-in-place");
  EXPECT_EQ(answer_to(slowed(healthy_a100(), 1.1, in_place)), "info: as-expected");
}

TEST(NoFalseNormal, AHealthyPeakDoesNotExcuseAVeryHighLatency) {
  EXPECT_EQ(answer_to(CurveLog{.latency_us = 900}.text()), "high-latency");
  EXPECT_EQ(top_finding(read_text(CurveLog{.latency_us = 35}.text())).id, FindingId::as_expected);
}

RC_GTEST_PROP(NoFalseNormal, TheExpectedBandwidthDoesNotDependOnTheResult, ()) {
  const int busbw_gbs = *rc::gen::inRange(30, 480);
  const Result result = read_text(MadeUpLog{.gpu = kH100, .busbw_gbs = 1.0 * busbw_gbs}.text());
  const diagnosis::Finding top = top_finding(result);
  const std::string of_healthy_run =
      top_finding(read_text(MadeUpLog{.gpu = kH100, .busbw_gbs = 478}.text())).expected.value();
  RC_ASSERT(top.expected.value() == of_healthy_run);
  RC_PRE(busbw_gbs < 370 || busbw_gbs > 390);
  RC_ASSERT(top.id == (busbw_gbs < 380 ? FindingId::below_expected : FindingId::as_expected));
}

TEST(NoFalseAlarm, ARingsPeakIsNormalWhereNvlsWasRuledOut) {
  const MadeUpLog ring{.gpu = kH100, .busbw_gbs = 365};
  EXPECT_THAT(top_finding(read_text(ring.text())).remedy.value(), HasSubstr("without NVLS"));
  for (const std::string& log :
       {"NCCL_NVLS_ENABLE=0 ./all_reduce_perf -g 8\n" + ring.text(),
        "NCCL version 2.16.2+cuda11.8\n" + ring.text(), replaced(ring.text(), "sum", "prod"),
        CurveLog{.ranks = 4, .busbw_gbs = 365}.text()})
    EXPECT_EQ(answer_to(log), "info: as-expected") << log;
}

TEST(NoFalseNormal, NoiseInTheLastRowDoesNotExcuseASlowRun) {
  for (const Bytes largest : {256 * kMiB, 8 * kGiB}) {
    const Result slow = read_text(MadeUpLog{.busbw_gbs = 30, .largest = largest}.text());
    EXPECT_EQ(answer_to(slowed(slow, 0.92, [&](const Point& at) { return at.bytes == largest; })),
              "below-expected");
  }
}

TEST(NoFalseNormal, AHostThatIsSlowBesideItsPeersIsNotAlsoAsExpected) {
  for (const bool in_latency : {false, true}) {
    Result fleet;
    for (const char* name : {"a", "b", "c", "slow"}) {
      Host host = switched_host(8);
      host.name = name;
      const bool is_slow = host.name == "slow";
      fleet.runs.push_back(
          ideal_run(host, 8, is_slow && in_latency ? 120 : 20, is_slow && !in_latency ? 226 : 274));
      fleet.runs.back().source = Source{name};
      for (Device& device : fleet.runs.back().devices) device.host = name;
    }
    const diagnosis::Findings findings = diagnosis::diagnose(fleet);
    EXPECT_EQ(findings.at(0).id, FindingId::slow_node);
    EXPECT_THAT(findings.at(0).hosts, ElementsAre("slow"));
    EXPECT_THAT(findings.at(0).remedy.value(), Not(HasSubstr("NIC")));
    for (const diagnosis::Finding& finding : findings)
      EXPECT_FALSE(finding.id == FindingId::as_expected && contains(evidence_of(finding), "slow"));
  }
}

TEST(NoFalseNormal, RunsThatCannotBeJudgedKeepTheVerdictFromNormal) {
  const Result mixed = read_texts({{"one", MadeUpLog{}.text()}, {"two", two_nodes(5).text()}});
  EXPECT_EQ(diagnosis::verdict_of(diagnosis::diagnose(mixed)).kind, diagnosis::Verdict::Kind::unknown);
}

TEST(NoFalseAlarm, TwoHealthyGpusAreNormalInEveryRingCollective) {
  for (const auto& [collective, busbw_gbs] : {std::pair{Collective::all_reduce, 320.0},
                                              {Collective::all_gather, 258.0},
                                              {Collective::reduce_scatter, 248.0}}) {
    const auto answer = [&](double share) {
      const Host host = switched_host(2);
      commroof::Run run = ideal_run(host, 2, 10, share * busbw_gbs / traits(collective).bus_factor(2));
      run.collective = collective;
      for (Point& point : run.points) derive_bandwidths(point, collective, 2);
      return answer_to(Result{.hosts = {host}, .runs = {run}});
    };
    EXPECT_EQ(answer(1), "info: as-expected");
    EXPECT_EQ(answer(0.6), "below-expected");
  }
}

TEST(NcclsSearchFigure, NeverClearsARunAndOverPcieFaultsOnlyFarBelowIt) {
  const auto pcie = [](double busbw_gbs, const char* figure) {
    return read_text(MadeUpLog{
        .gpu = "NVIDIA GeForce RTX 4090",
        .busbw_gbs = busbw_gbs,
        .debug = {fmt::format("Pattern 4, crossNic 0, nChannels 1, bw {0}/{0}, type SYS/PIX, x", figure)}}
                         .text());
  };
  for (const Result& result : {pcie(0.5, "0.1"), pcie(4.1, "5.0"), pcie(15, "5.0"), pcie(8, "12.0")})
    EXPECT_EQ(answer_to(result), "info: cannot-tell");
  // Only a rate above half of the link's clears one.
  EXPECT_EQ(answer_to(pcie(22, "5.0")), "info: as-expected");
  const diagnosis::Finding slow = top_finding(pcie(2, "12.0"));
  EXPECT_EQ(slow.id, FindingId::below_expected);
  EXPECT_THAT(slow.remedy.value(), AllOf(HasSubstr("ACS"), Not(HasSubstr("NVLink"))));
}

TEST(NcclsSearchFigure, ShowsAWrongTopologyFile) {
  EXPECT_EQ(answer_to(two_nodes(7, {"NCCL_TOPO_FILE set by environment to /t.xml",
                                    "Pattern 4, crossNic 0, nChannels 2, bw 0.12/0.12, type NVL/PHB, x"})),
            "topology-file-wrong");
}

Strings channels_over(const char* ports, int first_device, int devices) {
  Strings lines{fmt::format("NET/IB : Using {}", ports)};
  for (int channel = 0; channel < 2 * devices; ++channel) {
    lines.push_back(fmt::format("Channel {:02}/0 : 7[7] -> 8[0] [send] via NET/IB/{}/GDRDMA", channel,
                                first_device + (channel % devices)));
  }
  return lines;
}

TEST(NoFalseAlarm, ManagementPortsAndFusedPortsAreNoIdleNics) {
  const char* const mixed = "[0]a:1/IB [1]b:1/IB [2]c:1/RoCE [3]d:1/RoCE [4]e:1/RoCE";
  const char* const eight =
      "[0]a:1:0:1/IB [1]b:1:1:1/IB [2]c:1::2/IB [3]d:1/IB [4]e:1/IB [5]f:1/IB [6]g:1/IB [7]h:1/IB";
  EXPECT_EQ(answer_to(two_nodes(48, channels_over(mixed, 0, 2))), "info: cannot-tell");
  EXPECT_EQ(answer_to(two_nodes(96, channels_over(eight, 8, 4))), "info: cannot-tell");
  const Result half = read_text(two_nodes(96, channels_over(eight, 0, 4)).text());
  EXPECT_EQ(answer_to(half), "nics-underused");
  EXPECT_EQ(answer_to(with_nics(half, "4x200")), "info: as-expected");
}

TEST(NoFalseAlarm, ANicThatIsFasterThanTheGpusPcieLinkIsNotHeldAgainstIt) {
  const auto pair = [](const char* gpu, Strings debug = {}) {
    const MadeUpLog log{
        .hosts = {"a", "b"}, .gpus_per_host = 1, .gpu = gpu, .busbw_gbs = 23.5, .debug = std::move(debug)};
    return answer_to(with_nics(read_text(log.text()), "1x400"));
  };
  EXPECT_EQ(pair("NVIDIA A100-SXM4-80GB"), "info: as-expected");
  EXPECT_EQ(pair(kH100), "below-expected");
  EXPECT_EQ(pair(kH100, {"Pattern 4, crossNic 0, nChannels 1, bw 24.0/24.0, type LOC/PIX, x"}),
            "info: cannot-tell");
}

TEST(NoFalseAlarm, ARackIsJudgedByItsNvLinksUnlessItsLogShowsTheNetwork) {
  MadeUpLog rack{.hosts = {"a", "b", "c", "d"}, .gpus_per_host = 4, .gpu = "NVIDIA GB200", .busbw_gbs = 880};
  EXPECT_EQ(answer_to(rack), "info: as-expected");
  EXPECT_THAT(top_finding(with_nics(read_text(rack.text()), "4x400")).expected.value(), HasSubstr("NVLinks"));
  rack.busbw_gbs = 185;
  EXPECT_EQ(answer_to(rack), "below-expected");
  EXPECT_EQ(answer_to(with_nics(read_text(rack.text()), "4x400")), "info: cannot-tell");
  EXPECT_EQ(answer_to(with_nics(read_text(rack.text(), {.nodes = 4}), "4x400")), "info: as-expected");
  rack.debug = {"Channel 00/0 : 3[3] -> 4[0] [send] via NET/IB/0/GDRDMA"};
  EXPECT_EQ(answer_to(with_nics(read_text(rack.text()), "4x400")), "info: as-expected");
}

TEST(GpuDirect, HasTheRemedyOfItsCauseAndIsNotAskedOfGpusThatLackIt) {
  const Strings copied{"Channel 00/0 : 7[7] -> 8[0] [send] via NET/IB/0",
                       "GPU Direct RDMA Disabled for GPU 1 / HCA 0 (distance 7 > 4)"};
  MadeUpLog log = two_nodes(20, copied);
  EXPECT_THAT(top_finding(read_text(log.text())).remedy.value(), HasSubstr("NCCL_NET_GDR_LEVEL"));
  log.gpu = "NVIDIA GB10";
  EXPECT_EQ(answer_to(log), "info: cannot-tell");
}

TEST(Affinity, IsReadAsAMaskOrAsAListByItsFormAndTheVersion) {
  const auto is_one_core = [](const char* version, const char* cpus) {
    return answer_to(two_nodes(24, {fmt::format("NCCL version {}+cuda12", version),
                                    fmt::format("Setting affinity for GPU 0 to {}", cpus)})) ==
           "cpu-affinity";
  };
  for (const char* list : {"0", "3", "0,112", "12"}) EXPECT_TRUE(is_one_core("2.27.7", list)) << list;
  EXPECT_FALSE(is_one_core("2.27.7", "0-55,112-167"));
  EXPECT_TRUE(is_one_core("2.21.5", "10"));
  for (const char* mask : {"03", "55", "ff,ffff0000"}) EXPECT_FALSE(is_one_core("2.21.5", mask)) << mask;
}

TEST(Hints, OneThreadForManyGpusIsNamedAndAmdGetsNoNvidiaTerms) {
  const std::string log = MadeUpLog{}.text();
  const std::string small = "8  2  float  sum  -1  36.0  0.00  0.00  0  36.0  0.00  0.00  0\n     1048576";
  EXPECT_EQ(answer_to(replaced(replaced(log, "nGpus 1", "nGpus 8"), "\n     1048576", "\n" + small)),
            "info: as-expected launch-bound");
  for (const double busbw_gbs : {100.0, 320.0}) {
    Result amd = read_text(MadeUpLog{.gpu = "AMD Instinct MI300X", .busbw_gbs = busbw_gbs}.text());
    amd.runs[0].given_link = "448";
    const diagnosis::Finding top = top_finding(amd);
    EXPECT_THAT(top.expected.value() + top.remedy.value_or("") + top.confirm.value_or(""),
                AllOf(Not(HasSubstr("NVL")), Not(HasSubstr("nvidia"))));
  }
}

TEST(NoFalseNormal, AHoleIsFoundWhereTheBandwidthStillRises) {
  const Host host = switched_host(8);
  const Result rising{.hosts = {host}, .runs = {ideal_run(host, 8, 100, 274)}};
  EXPECT_EQ(answer_to(slowed(rising, 2,
                             [](const Point& at) { return at.bytes >= 16 * kMiB && at.bytes <= 64 * kMiB; })),
            "bandwidth-drop");
}

TEST(NoFalseNormal, LargeSizesThatFallBackFromAHealthyPeakAreFound) {
  EXPECT_EQ(answer_to(slowed(healthy_a100(), 1.4, [](const Point& at) { return at.bytes >= 2 * kGiB; })),
            "bandwidth-drop");
  EXPECT_EQ(answer_to(slowed(
                healthy_a100(), 3,
                [](const Point& at) { return at.bytes == kGiB && at.placement == Placement::in_place; })),
            "slow-in-place");
}

TEST(NoFalseNormal, ASlowHostIsNamedThoughItsNcclDiffers) {
  const auto log = [](const char* host, const char* version, double busbw_gbs) {
    return fmt::format("NCCL version {}+cuda12.4\n{}", version,
                       MadeUpLog{.hosts = {host}, .gpu = kH100, .busbw_gbs = busbw_gbs}.text());
  };
  const diagnosis::Finding top = top_finding(read_texts(
      {{"a", log("a", "2.27.3", 478)}, {"b", log("b", "2.27.3", 477)}, {"c", log("c", "2.21.5", 394)}}));
  EXPECT_THAT(top.hosts, ElementsAre("c"));
  EXPECT_THAT(evidence_of(top), HasSubstr("2.21.5"));
}

TEST(NoFalseAlarm, MarkdownEscapesChangeNothing) {
  const std::string log = "# Collective test starting: all_reduce_perf\n" + MadeUpLog{}.text();
  EXPECT_EQ(answer_to(replaced(replaced(log, "_", "\\_"), "#", "\\#")), "info: as-expected");
}

}  // namespace
}  // namespace commroof::test
