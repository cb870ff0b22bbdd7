// These tests run jobs across hosts, which are network namespaces, and check the conclusions about them.

#include "analysis/link_budget.hpp"
#include "analysis/pairs.hpp"
#include "report/report.hpp"
#include "result/result_json.hpp"
#include "study/run/pairs.hpp"
#include "support/answers.hpp"
#include "support/process.hpp"
#include "system/host_state.hpp"
#include "system/nics.hpp"
#include "util/error.hpp"

namespace commroof::test {
namespace {

using AcrossHosts = WithHosts;

TEST_F(AcrossHosts, RunMeasuresWithinAndAcrossNodesAndCarriesTheSettingsOver) {
  const Outcome outcome = on_hosts(2,
                                   "NCCL_PROTO=LL NCCL_TOKEN=hunter2 commroof run --backend mpi --hosts "
                                   "n1,n2 --quick --max-bytes 64K -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const Result result = result_in("out");
  expect_verified(result, 6);
  EXPECT_TRUE(result.runs.at(0).ranks == 2 && result.runs.at(0).nodes == 1);
  EXPECT_TRUE(result.runs.at(5).ranks == 4 && result.runs.at(5).nodes == 2);
  EXPECT_THAT(hosts_of(result.runs.at(5)), ElementsAre("n1", "n2"));
  EXPECT_EQ(find_setting(result.runs.at(5), "NCCL_PROTO")->origin, "environment");
  ASSERT_EQ(result.hosts.size(), 2U);
  EXPECT_TRUE(result.hosts[1].name == "n2" && result.hosts[1].after && result.hosts[1].kernel);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("4 ranks in host memory on 2 nodes"), HasSubstr("intra-node"),
                                 HasSubstr("inter-node")));
  EXPECT_THAT(read("out/report.md"), HasSubstr("Intra-node beside inter-node: all_reduce"));
  EXPECT_EQ(shell("grep -r hunter2 out").code, 1);
  EXPECT_EQ(shell("ls -A out").out, "charts\nlogs\nreport.html\nreport.md\nresult.csv\nresult.json\n");
}

TEST_F(AcrossHosts, BenchRefusesASettingThatTheLauncherDidNotCarryOver) {
  const std::string bench =
      "mpirun -np 2 -H n1,n2 \"$(command -v commroof)\" bench all_reduce --backend mpi -b 1K -e 1K";
  const Outcome refused = on_hosts(2, "NCCL_ALGO=Tree NCCL_DEBUG=WARN " + bench);
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err,
              HasSubstr("error: NCCL_ALGO is 'Tree' for process 0 on n1, but unset for process 1 on n2"));
  EXPECT_EQ(refused.err.find("error: "), refused.err.rfind("error: ")) << refused.err;

  const Outcome outcome = on_hosts(2, "NCCL_DEBUG=WARN " + bench + " --env NCCL_ALGO=Tree --json");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_EQ(result_from_json(outcome.out).hosts.size(), 2U);
}

TEST_F(AcrossHosts, PairsNameTheSlowHost) {
  const Outcome outcome = on_hosts(
      4, fmt::format("commroof run --backend mpi --pairs --strict --max-bytes 64K --hosts n[1-4] --per-node "
                     "1 -o out --launcher "
                     "'mpirun -np {{ranks}} -H {{slots}} --bind-to none -x MPI_FAULT=slow -x LD_PRELOAD={}'",
                     built("stand_ins/libmpi_faults.so")));
  EXPECT_EQ(outcome.code, 1) << outcome.err;
  EXPECT_THAT(unwrapped(outcome.out), AllOf(HasSubstr("6 pairs of 4 hosts"), HasSubstr("[slow-node]: n2 ")));
  expect_verified(result_in("out"), 6);
  EXPECT_THAT(read("out/charts/pairs.svg"), HasSubstr("<title>n3 and n4: "));
}

TEST_F(AcrossHosts, APlacementThatIsNotTheOneAskedForIsRefused) {
  const std::string run = "commroof run --backend mpi --hosts n1,n2 --launcher ";
  EXPECT_THAT(on_hosts(2, run + "'mpirun -np 3 -H n1:2,n2:1'").err,
              HasSubstr("put 2 ranks on n1, but 1 on n2"));
  EXPECT_THAT(on_hosts(2, run + "'mpirun -np {ranks}' --per-node 1").err,
              AllOf(HasSubstr("2 hosts"), HasSubstr("ranks on 1"), HasSubstr("{hosts}")));
}

TEST(Pairs, AmongThreeHostsThePairWithoutTheSlowOneGivesTheUsualRate) {
  EXPECT_EQ(analysis::usual_rate({1, 20, 1}), 20);
}

using Nics = InFolder;

TEST_F(Nics, AreReadFromSysfsAndSetTheBudgetAcrossNodes) {
  const auto port = [&](const std::string& device, const char* state, const char* rate) {
    write("infiniband/" + device + "/ports/1/state", state);
    write("infiniband/" + device + "/ports/1/rate", rate);
    write("infiniband/" + device + "/ports/1/link_layer", "InfiniBand\n");
  };
  port("mlx5_0", "4: ACTIVE\n", "400 Gb/sec (4X NDR)\n");
  port("mlx5_1", "4: ACTIVE\n", "400 Gb/sec (4X NDR)\n");
  port("mlx5_2", "4: ACTIVE\n", "100 Gb/sec (4X EDR)\n");
  port("mlx5_3", "1: DOWN\n", "10 Gb/sec (4X SDR)\n");
  for (const char* name : {"eth0", "docker0"}) {
    write(fmt::format("net/{}/operstate", name), "up\n");
    write(fmt::format("net/{}/speed", name), "25000\n");
  }
  write("net/eth0/device/vendor", "0x8086\n");
  const std::vector<Nic> nics = system::read_nics(path(""));
  ASSERT_EQ(nics.size(), 4U);
  EXPECT_TRUE(nics[3].name == "eth0" && nics[3].gigabits == 25);

  Result result{.hosts = {{.name = "a", .nics = {nics[0], nics[2]}},
                          {.name = "b", .nics = nics},
                          {.name = "c", .nics = nics}},
                .runs = {{.ranks = 24, .nodes = 3, .medium = Medium::gpus}}};
  EXPECT_EQ(analysis::link_budget(result, result.runs[0]).value().line_gbs, 100);
  const diagnosis::Finding finding = diagnosis::diagnose(result).at(0);
  EXPECT_EQ(finding.id, diagnosis::FindingId::nic_degraded);
  EXPECT_THAT(finding.evidence.at(0).text, AllOf(HasSubstr(" a "), HasSubstr("500 Gb/s")));
}

TEST_F(Nics, CountWhatABondASecondAttachmentAndPcieReallyAllow) {
  const auto card = [&](const std::string& device, const std::string& pci, const char* guid, const char* rate,
                        const char* slot_speed = "32.0 GT/s PCIe\n") {
    const std::string bridge = "pci/bridge-" + device;
    write(fmt::format("infiniband/{}/ports/1/state", device), "4: ACTIVE\n");
    write(fmt::format("infiniband/{}/ports/1/rate", device), rate);
    write(fmt::format("infiniband/{}/sys_image_guid", device), guid);
    write(bridge + "/max_link_speed", slot_speed);
    write(fmt::format("{}/{}/max_link_speed", bridge, pci), "32.0 GT/s PCIe\n");
    write(fmt::format("{}/{}/max_link_width", bridge, pci), "16\n");
    write(fmt::format("{}/{}/infiniband/{}", bridge, pci, device), "");
    shell(fmt::format("ln -s $PWD/{}/{} infiniband/{}/device", bridge, pci, device));
    return fmt::format("{}/{}", bridge, pci);
  };
  card("a_plain", "0000:01:00.0", "1111\n", "400 Gb/sec\n");
  card("b_in_gen4", "0000:02:00.0", "2222\n", "400 Gb/sec\n", "16.0 GT/s PCIe\n");
  card("c_twice_0", "0000:03:00.0", "3333\n", "200 Gb/sec\n");
  card("c_twice_1", "0000:83:00.0", "3333\n", "200 Gb/sec\n");
  const std::string bonded = card("d_bond", "0000:04:00.0", "4444\n", "200 Gb/sec\n");
  write(bonded + "/net/eth0/master/bonding/slaves", "eth0 eth1\n");
  write(bonded + "/net/eth0/master/speed", "400000\n");
  shell(fmt::format("mkdir -p net/eth0 && ln -s $PWD/{} net/eth0/device", bonded));

  const std::vector<Nic> nics = system::read_nics(path(""));
  std::vector<double> usable;
  usable.reserve(nics.size());
  for (const Nic& nic : nics) usable.push_back(nic.usable_gigabits.value_or(nic.gigabits.value()));
  EXPECT_THAT(usable, ElementsAre(400, ::testing::DoubleNear(205, 1), 100, 100, 400));

  const auto line_gbs = [](std::vector<Nic> ports) {
    const Result result{.hosts = {{.nics = std::move(ports)}},
                        .runs = {{.ranks = 16, .nodes = 2, .medium = Medium::gpus}}};
    return analysis::link_budget(result, result.runs[0]).value().line_gbs;
  };
  EXPECT_EQ(line_gbs({nics[2], nics[3]}), 25);
  EXPECT_EQ(line_gbs({nics[4]}), 50);
}

using HostFacts = InFolder;

TEST_F(HostFacts, AJobsMemoryLimitCountsUnderBothVersionsOfCgroups) {
  write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 800 kB\n");
  write("proc/self/cgroup", "0::/job/step/task\n");
  EXPECT_EQ(system::available_memory(path("")), 800 * kKiB);

  write("sys/fs/cgroup/job/step/task/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 1000\nanon_thp 7\nfile 3000\n");
  EXPECT_EQ(system::available_memory(path("")), 4000U);

  write("proc/self/cgroup", "5:cpu,cpuacct:/\n4:memory:/slurm/job/step\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("sys/fs/cgroup/memory/slurm/job/memory.limit_in_bytes", "3000\n");
  write("sys/fs/cgroup/memory/slurm/job/memory.stat", "rss 0\ntotal_rss 500\n");
  EXPECT_EQ(system::available_memory(path("")), 2500U);
}

TEST_F(HostFacts, AnArmCpuIsNamedByItsKindsOfCore) {
  const auto core = [](std::string_view implementer, std::string_view part) {
    return fmt::format("processor\t: 0\nCPU implementer\t: {}\nCPU architecture: 8\nCPU part\t: {}\n\n",
                       implementer, part);
  };
  const auto name_for = [&](const std::string& cpuinfo) {
    write("proc/cpuinfo", cpuinfo);
    return system::cpu_name(path(""));
  };
  EXPECT_EQ(name_for(core("0x41", "0xd4f") + core("0x41", "0xd4f")), "Neoverse-V2");
  EXPECT_EQ(name_for(core("0x41", "0xd87") + core("0x41", "0xd85")), "Cortex-A725 and Cortex-X925");
  EXPECT_EQ(name_for(core("0x48", "0xd40")), "Arm core 0xd40 of implementer 0x48");
  EXPECT_EQ(name_for("model\t\t: 17\nmodel name\t: AMD EPYC 9654\n"), "AMD EPYC 9654");
  EXPECT_EQ(name_for(""), std::nullopt);
}

/// Returns every pair of six GPUs, at the time that `time_us` gives it.
Result pairs_of_gpus(const std::function<double(int, int)>& time_us) {
  Result result;
  for (int a = 0; a < 6; ++a) {
    for (int b = a + 1; b < 6; ++b) {
      const commroof::Run round{
          .collective = Collective::all_reduce,
          .medium = Medium::gpus,
          .complete = true,
          .devices = {{.rank = 0, .host = "<h>", .index = a}, {.rank = 1, .host = "<h>", .index = b}},
          .points = {{.bytes = kGiB, .wrong = 0}},
          .rank_times = {{.rank = 0, .time_us = 1}, {.rank = 1, .time_us = time_us(a, b)}}};
      result.runs.push_back(study::runs_of_pairs(round, false).at(0));
    }
  }
  return result;
}

TEST(Pairs, TheGpuThatAllSlowPairsShareIsNamed) {
  const Result result = pairs_of_gpus([](int a, int b) { return a == 4 || b == 4 ? 6000 : 3000; });
  const diagnosis::Findings findings = diagnosis::diagnose(result);
  EXPECT_EQ(findings.at(0).id, diagnosis::FindingId::slow_gpu);
  EXPECT_THAT(findings.at(0).message, ::testing::StartsWith("GPU 4 of <h> is"));
  EXPECT_THAT(render::render_html(report::build_report(result, findings)),
              AllOf(HasSubstr("#A8320A"), Not(HasSubstr("<h>"))));
}

TEST(Pairs, GpusThatAreOnlyWiredUnequallyRaiseNoAlarm) {
  const diagnosis::Findings findings =
      diagnosis::diagnose(pairs_of_gpus([](int a, int b) { return a / 3 == b / 3 ? 3000 : 9000; }));
  EXPECT_EQ(findings.at(0).id, diagnosis::FindingId::slow_pair);
  EXPECT_EQ(findings.at(0).level, diagnosis::Level::info);
}

TEST(Pairs, TheHostThatSitsARoundOutGetsNoRun) {
  const commroof::Run round{.devices = {{.rank = 0, .host = "a", .group = 0},
                                        {.rank = 1, .host = "b", .group = 1},
                                        {.rank = 2, .host = "c", .group = 1}},
                            .points = {{.bytes = kMiB}},
                            .rank_times = {{.time_us = 1}, {.time_us = 100}, {.time_us = 104}}};
  const std::vector<commroof::Run> runs = study::runs_of_pairs(round, true);
  ASSERT_EQ(runs.size(), 1U);
  EXPECT_THAT(hosts_of(runs[0]), ElementsAre("b", "c"));
  EXPECT_EQ(runs[0].points.at(0).time_us, 104);
}

TEST(Cluster, HostListsExpandAsSlurmsDo) {
  EXPECT_THAT(supervisor::expand_hosts("a,n[08-10,3],r[1-2]c[1-2].x"),
              ElementsAre("a", "n08", "n09", "n10", "n3", "r1c1.x", "r1c2.x", "r2c1.x", "r2c2.x"));
  for (const char* bad :
       {"", "a,,b", "a,a", "n[3-1]", "n[1-", "n[1-99999999]", "-oProxyCommand=x", "a;b", "n[1-999][1-999]"})
    EXPECT_THROW(supervisor::expand_hosts(bad), InputError) << bad;
}

TEST(Cluster, ATemplateIsFilledInAndNeverMeetsAShell) {
  supervisor::Cluster cluster =
      supervisor::make_cluster("/bin/x -np {ranks} -N={per_node} '{hosts} ${y} {}' {slots}", {"a", "b"});
  cluster.per_node = 4;
  EXPECT_THAT(cluster.command({"work"}).words,
              ElementsAre("/bin/x", "-np", "8", "-N=4", "a,b ${y} {}", "a:4,b:4", "work"));
  EXPECT_THROW(supervisor::make_cluster("/bin/x {rank}", {}), InputError);
}

}  // namespace
}  // namespace commroof::test
