#include "analysis/link_budget.hpp"
#include "analysis/link_traffic.hpp"
#include "analysis/summary.hpp"
#include "diagnosis/finding.hpp"
#include "support/process.hpp"
#include "support/samples.hpp"

namespace commroof::test {
namespace {

using namespace analysis;
using namespace diagnosis;
using namespace hardware;

TEST(Traffic, FollowsTheAlgorithmAndProtocol) {
  const auto all_reduce = [](const Choice& choice, int ranks, int nodes = 1) {
    return traffic_multiple(Collective::all_reduce, choice, ranks, nodes).value_or(-1);
  };
  EXPECT_DOUBLE_EQ(all_reduce({"RING", "SIMPLE"}, 4), 1.5);
  EXPECT_DOUBLE_EQ(all_reduce({"RING", "LL"}, 4), 3);
  EXPECT_DOUBLE_EQ(all_reduce({"RING", "LL128"}, 4), 1.6);
  EXPECT_DOUBLE_EQ(all_reduce({"NVLS", "SIMPLE"}, 4), 1.25);
  EXPECT_DOUBLE_EQ(all_reduce({"TREE", "SIMPLE"}, 2), 1);
  EXPECT_DOUBLE_EQ(all_reduce({"TREE", "SIMPLE"}, 8), 2);
  EXPECT_DOUBLE_EQ(all_reduce({"TREE", "SIMPLE"}, 24, 3), 1.5);
  EXPECT_DOUBLE_EQ(all_reduce({"AllReduce_AGxLL_R"}, 4), 6);
  EXPECT_DOUBLE_EQ(all_reduce({"AllReduce_RSxLDMC_AGxSTMC"}, 8), 1.125);
  EXPECT_EQ(traffic_multiple(Collective::all_gather, {"RING", "SIMPLE"}, 4, 1), 0.75);
  EXPECT_EQ(all_reduce({}, 4), -1);
  EXPECT_EQ(all_reduce({"NEWFANGLED", "SIMPLE"}, 4), -1);
}

TEST(Summary, RecoversAnIdealCurve) {
  const Summary summary = summarize(ideal_result().runs[0]);
  EXPECT_NEAR(summary.floor_us.value(), 20.0032, 1e-4);  // Between 512 B and 1 KiB.
  EXPECT_NEAR(summary.peak->busbw_gbs.value(), 359.8, 0.01);
  EXPECT_NEAR(summary.peak_link_gbs.value(), 359.8, 0.01);
  EXPECT_NEAR(static_cast<double>(summary.half_peak_bytes.value()), 20 * 240e3, 0.01 * 20 * 240e3);
  EXPECT_NEAR(summary.fit->alpha_us, 20, 1e-6);
  EXPECT_NEAR(summary.fit->algbw_gbs, 240, 1e-6);
  EXPECT_LT(summary.fit->worst_error, 1e-9);
}

TEST(Summary, TheFitNamesItsWorstSize) {
  commroof::Run run = ideal_result().runs[0];
  run.points[17].time_us *= 2;
  const CostModel fit = summarize(run).fit.value();
  EXPECT_EQ(fit.worst_bytes, kMiB);
  EXPECT_NEAR(fit.worst_error, 0.5, 0.02);
}

TEST(Summary, ClaimsNothingAboutAnEndOfTheCurveThatWasNotMeasured) {
  commroof::Run run = ideal_result().runs[0];
  std::erase_if(run.points, [](const Point& point) { return point.bytes < 256 * kMiB; });
  const Summary summary = summarize(run);
  EXPECT_FALSE(summary.floor_us || summary.half_peak_bytes || summary.fit);
  run.medium = Medium::time_sliced_gpu;
  EXPECT_FALSE(summarize(run).peak.has_value());
}

TEST(Budget, OfAnH100IsItsLineRateNotWhatNvidiaSmiPrints) {
  const Result result = ideal_result();
  const LinkBudget budget = link_budget(result, result.runs[0]).value();
  EXPECT_EQ(budget.line_gbs, 450);
  EXPECT_NEAR(budget.signalling_gbs.value(), 478.1, 0.1);
  EXPECT_NEAR(budget.attainable_gbs, 371, 0.5);
}

Strings ids_found_in(const Result& result) {
  Strings ids;
  for (const Finding& finding : diagnose(result)) ids.emplace_back(name_of(finding.id));
  return ids;
}

TEST(Verdict, LinksThatAreDownDoNotLowerWhatIsNormal) {
  for (const auto& [links, algbw_gbs] : {std::pair{6, 70.0}, {0, 12.0}}) {
    Host host = switched_host(8);
    host.before.gpus[3].nvlinks[0].count = links;
    if (links == 0) host.before.gpus[3].nvlinks.clear();
    EXPECT_THAT(ids_found_in({.hosts = {host}, .runs = {ideal_run(host, 8, 20, algbw_gbs)}}),
                AllOf(testing::Contains("nvlink-inactive"), Not(testing::Contains("as-expected"))));
    EXPECT_THAT(ids_found_in({.hosts = {host}, .runs = {ideal_run(host, 2, 20, 370)}}),
                ElementsAre("as-expected"));
  }
}

/// Hosts of eight H100s and eight NICs of 400 Gb/s.
Result across_nodes(int nodes, double busbw_gbs, const char* algorithm) {
  Host host = switched_host(8);
  for (int nic = 0; nic < 8; ++nic)
    host.nics.push_back({.name = fmt::format("mlx5_{}", nic), .gigabits = 400, .kind = "InfiniBand"});
  commroof::Run run =
      ideal_run(host, 8, 20, busbw_gbs / traits(Collective::all_reduce).bus_factor(8 * nodes));
  run.ranks = 8 * nodes;
  run.nodes = nodes;
  for (Point& point : run.points) {
    point.busbw_gbs = point.algbw_gbs * traits(Collective::all_reduce).bus_factor(8 * nodes);
    point.choice.algorithm = algorithm;
  }
  return {.hosts = {host}, .runs = {run}};
}

TEST(Verdict, NvLinkThatIsAsFastAsTheNicsDoesNotSoftenIt) {
  EXPECT_THAT(ids_found_in(across_nodes(4, 220, "RING")), ElementsAre("below-expected"));
  EXPECT_THAT(ids_found_in(across_nodes(4, 360, "RING")), ElementsAre("as-expected"));
}

TEST(Verdict, ATreeOnTwoNodesClearsTheNicsOnlyWellAboveARingsFigure) {
  EXPECT_THAT(ids_found_in(across_nodes(2, 340, "NVLS_TREE")), testing::Contains("cannot-tell"));
  EXPECT_THAT(ids_found_in(across_nodes(2, 470, "NVLS_TREE")), testing::Contains("as-expected"));
}

TEST(Budget, HostsThatNcclJoinsIntoOneNodeHaveNvLinks) {
  Result result = across_nodes(2, 360, "RING");
  add_logged_facts({.ranks = 16, .nodes = 1}, result.runs[0]);
  EXPECT_EQ(link_budget(result, result.runs[0]).value().kind, LinkBudget::Kind::nvlink);
}

TEST(Budget, ALoneGraceHopperReachesAllNicsOfItsHost) {
  Result result = across_nodes(2, 90, "RING");
  result.runs[0].ranks = 2;
  result.hosts[0].nics.resize(4);
  result.hosts[0].before.gpus.resize(1);
  EXPECT_EQ(link_budget(result, result.runs[0]).value().line_gbs, 50);
  result.hosts[0].before.gpus[0].name = "NVIDIA GH200 480GB";
  EXPECT_EQ(link_budget(result, result.runs[0]).value().line_gbs, 200);
}

TEST(Budget, IsNvLinkOnlyIfThatJoinsAllGpusOfTheRun) {
  Host host = switched_host(4);
  std::vector<Gpu>& gpus = host.before.gpus;
  for (std::size_t i = 0; i < 4; ++i) gpus[i].nvlinks = {{gpus[i ^ 1U].bus_id, 12, 25.0}};
  const Result bridged{.hosts = {host}};
  EXPECT_EQ(link_budget(bridged, ideal_run(host, 2, 20, 200))->line_gbs, 300);
  EXPECT_EQ(link_budget(bridged, ideal_run(host, 4, 20, 20))->links, "PCIe Gen5 x16");
}

TEST(Budget, DoesNotExistWhereNoLinkWasCrossed) {
  Result result = ideal_result();
  result.runs[0].medium = Medium::shared_gpu;
  EXPECT_FALSE(link_budget(result, result.runs[0]).has_value());
}

Strings alarms(const Result& result) {
  Strings messages;
  for (const Finding& finding : diagnose(result)) {
    if (finding.level != Level::info)
      messages.push_back(fmt::format("{}: {}", name_of(finding.id), finding.message));
  }
  return messages;
}

TEST(Findings, AnotherUserCountsOnlyOnGpusOfTheRun) {
  Host host = switched_host(4);
  host.after = host.before;
  host.after->gpus[3].processes = {{{.pid = 4117}}};
  EXPECT_THAT(alarms({.hosts = {host}, .runs = {ideal_run(host, 2, 20, 360)}}), IsEmpty());
  EXPECT_THAT(alarms({.hosts = {host}, .runs = {ideal_run(host, 4, 20, 240)}}),
              ElementsAre(AllOf(HasSubstr("busy-machine"), HasSubstr("GPU 3"), HasSubstr("4117"))));
}

TEST(Findings, TheTraceOfAFinishedRunAndAPowerCapRaiseNoAlarm) {
  Result result = ideal_result();
  Gpu& gpu = result.hosts[0].before.gpus[0];
  gpu.utilization_percent = 100;
  gpu.memory_used_bytes = kMiB;
  gpu.throttling = Strings{std::string(kPowerCapReason)};
  EXPECT_THAT(alarms(result), IsEmpty());
  gpu.memory_used_bytes = 40 * kGiB;
  gpu.throttling = Strings{"power brake"};
  EXPECT_THAT(alarms(result), ElementsAre(HasSubstr("100% busy"), HasSubstr("GPU 0: power brake")));
}

TEST(Findings, AResultIsLaunchBoundOnlyWhereTheHostSetsThePace) {
  const auto is_found = [](double enqueue_us, int queued) {
    const Result result{
        .runs = {
            {.points = {
                 {.bytes = 8, .time_us = 10, .operations_per_sample = queued, .enqueue_us = enqueue_us}}}}};
    return has_finding(diagnose(result), FindingId::launch_bound);
  };
  EXPECT_TRUE(is_found(9.8, 40));
  EXPECT_FALSE(is_found(4, 40));
  EXPECT_FALSE(is_found(9.8, 10'000));
}

}  // namespace
}  // namespace commroof::test
