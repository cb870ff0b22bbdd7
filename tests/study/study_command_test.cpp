// These tests run studies through the real binary over MPI, and plan and judge them for GPUs.

#include <nlohmann/json.hpp>
#include <random>

#include "result/result_json.hpp"
#include "study/external_programs.hpp"
#include "study/pooling.hpp"
#include "support/snapshot.hpp"
#include "support/summary.hpp"

namespace commroof::test {
namespace {

using Status = ArmState::Status;

class StudyCommand : public WithMpi {
 protected:
  static constexpr const char* kStudy = "commroof study mine.toml --backend mpi --ranks 2 -o out";

  void write_study(const std::string& arms, int repeats) {
    write("mine.toml",
          fmt::format("\xEF\xBB\xBFsizes = [\"1K-4K\", 8192]\r\nrepeats = {}\r\n{}", repeats, arms));
  }
  static std::string with_faults() {
    return fmt::format("LD_PRELOAD={} {}", built("stand_ins/libmpi_faults.so"), kStudy);
  }
};

TEST_F(StudyCommand, ArmsTakeTurnsAndAnUnsupportedOrFailedOneDoesNotEndIt) {
  write_study(
      "[[arm]]\nname='<a>'\n[[arm]]\nname='graph'\nlaunch='graph'\n[[arm]]\nname='dies'\nenv={MPI_FAULT='die'"
      ",MY_KEY='hunter2'}\n"
      "[[arm]]\nname='half'\ncollective='alltoallv'\n[[arm]]\nname='b'\n",
      3);
  const Outcome outcome = shell(with_faults());
  EXPECT_EQ(outcome.code, 3) << outcome.err;
  const Result result = result_in("out");
  expect_verified(result, 2);
  std::vector<Status> states;
  for (const ArmState& arm : result.study.value().arms) states.push_back(arm.status);
  EXPECT_THAT(states, ElementsAre(Status::measured, Status::unsupported, Status::failed, Status::measured,
                                  Status::unsupported));
  const auto& [a, b] = std::tie(result.runs.at(0), result.runs.at(1));
  EXPECT_TRUE(a.points.size() == 4 && a.points[0].repeats_us.size() == 3);
  EXPECT_LT(std::max(a.repeats[0].started_s, b.repeats[0].started_s),
            std::min(a.repeats[1].started_s, b.repeats[1].started_s));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("[arm-unsupported]"), HasSubstr("'dies'")));
  EXPECT_TRUE(result.failures.at(0).arm == "dies" && result.failures.at(0).rank == 1);
  EXPECT_THAT(read("out/report.html"), AllOf(HasSubstr("&lt;a&gt;"), Not(HasSubstr("<a>"))));
  EXPECT_EQ(shell("grep -r hunter2 out").code, 1);
  EXPECT_THAT(shell("commroof report out").out, ::testing::ContainsRegex("\nb +[0-9.]+ +[-+]?[0-9.]+%"));
  const auto json = nlohmann::json::parse(shell("commroof compare out --arm-a '<a>' --arm-b b --json").out);
  EXPECT_EQ(json.at("series").at(0).at("a_processes"), 3);
  EXPECT_EQ(shell("commroof compare out --arm-a '<a>' --arm-b b --fail-over 90000%").code, 0);
  EXPECT_THAT(shell("commroof compare out --arm-a b --arm-b dies").err,
              AllOf(HasSubstr("failed"), HasSubstr("rank 1")));
}

TEST_F(StudyCommand, KilledAtRandomMomentsAndResumedItLosesNoStepAndRepeatsNone) {
  write_study("[[arm]]\nname='a'\n[[arm]]\nname='b'\n", 4);
  std::mt19937 random(static_cast<unsigned>(::testing::UnitTest::GetInstance()->random_seed()));
  const std::string steps = "md5sum out/steps/*.step.json 2>/dev/null";
  Strings finished;
  for (int kill = 0; kill < 3; ++kill) {
    // The last attempt waits for a step, so that there is one to lose even on a slow machine.
    const std::string wait = kill == 2 ? fmt::format("until {}; do sleep 0.05; done;", steps) : "";
    shell(fmt::format("{} & {} sleep {:.2f}; kill -KILL $!", kStudy, wait,
                      std::uniform_real_distribution(0.2, 1.8)(random)));
    EXPECT_THAT(survivors(), IsEmpty());
    const std::string listed = shell(steps).out;
    for (const std::string_view line : split(listed, '\n')) add_unique(finished, line);
  }
  ASSERT_EQ(shell(kStudy).code, 0);
  const std::string all = shell(steps).out;
  EXPECT_EQ(split(trim(all), '\n').size(), 8U);
  for (const std::string& line : finished) EXPECT_THAT(all, HasSubstr(line));
  for (const commroof::Run& run : result_in("out").runs) EXPECT_EQ(run.repeats.size(), 4U);

  ASSERT_EQ(shell(fmt::format("{} --repeats 5", kStudy)).code, 0);
  EXPECT_EQ(result_in("out").runs.at(1).repeats.size(), 5U);
  EXPECT_EQ(result_in("out").runs.size(), 2U);
  EXPECT_THAT(shell(fmt::format("NCCL_PROTO=LL {}", kStudy)).err,
              AllOf(HasSubstr("plan.txt"), HasSubstr("NCCL_PROTO=LL"), HasSubstr("--overwrite")));
  EXPECT_EQ(shell(fmt::format("OMPI_MCA_btl=self,tcp {}", kStudy)).code, 2);
  EXPECT_EQ(shell(with_faults()).code, 2);
  EXPECT_THAT(unwrapped(shell(kStudy).out), AllOf(HasSubstr("[left-out]"), HasSubstr("--repeats")));
}

TEST_F(StudyCommand, AKilledStudyReadsAsUnfinishedAndFailsAGate) {
  write_study("[[arm]]\nname='a'\n[[arm]]\nname='b'\n", 50);
  shell(fmt::format("{} & until [ -e out/steps/arm01-2.step.json ]; do sleep 0.05; done; kill -KILL $!",
                    kStudy));
  EXPECT_THAT(survivors(), IsEmpty());
  EXPECT_THAT(unwrapped(shell("commroof check out").out), HasSubstr("[run-aborted]"));
  EXPECT_EQ(shell("commroof compare out --arm-a a --arm-b b --fail-over 90000%").code, 1);
}

TEST_F(StudyCommand, RunsTheUsersOwnBinaries) {
  write_study("collective = ['all_reduce', 'broadcast']\n", 2);
  const Outcome outcome =
      shell(fmt::format("mkdir bin; printf '#!/bin/sh\\nexec {} bench all_reduce --backend mpi \"$@\"' "
                        ">bin/all_reduce_perf; chmod +x bin/*; {} --binaries bin",
                        built("commroof"), kStudy));
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const Result result = result_in("out");
  expect_verified(result, 1);
  EXPECT_TRUE(result.runs.at(0).tool == "nccl-tests" && result.runs[0].points.size() == 4 &&
              result.runs[0].points[3].repeats_us.size() == 2);
  EXPECT_EQ(result.study.value().arms.at(1).status, Status::unsupported);
  EXPECT_THAT(outcome.out, HasSubstr("broadcast_perf"));
  EXPECT_EQ(shell(fmt::format("echo >>bin/all_reduce_perf; {} --binaries bin", kStudy)).code, 2);
}

TEST_F(StudyCommand, TheBuiltInStudiesTablesNameTheirUnits) {
  const Outcome outcome = shell(
      "for name in latency scaling; do commroof study $name --backend mpi --repeats 2 --max-bytes 16K -o "
      "$name || exit; done");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(read("latency/report.md"), AllOf(HasSubstr("max (µs)"), HasSubstr("timer cost (µs)")));
  EXPECT_THAT(read("scaling/report.md"), HasSubstr("busbw (GB/s)"));
}

TEST_F(StudyCommand, EveryBuiltInStudyIsAFileThatRunsAndADryRunWritesNothing) {
  for (const std::string& name : study::built_in_names()) {
    const Outcome outcome = shell(fmt::format(
        "commroof study --show {0} >{0}.toml && commroof study {0}.toml --backend mpi --dry-run -o out {1}",
        name, name == "libraries" ? "--binaries ." : ""));
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    EXPECT_THAT(outcome.out, ::testing::ContainsRegex("arms? in [0-9]+ rounds"));
  }
  EXPECT_THAT(shell("commroof study latency --backend mpi --dry-run --json -o out").out,
              AllOf(HasSubstr("\"unsupported\": \"CUDA graphs"), Not(HasSubstr("\"# "))));
  EXPECT_FALSE(file_exists(path("out")));
  const Outcome outcome =
      shell("commroof study stability --backend mpi --repeats 3 --pause 0 --max-bytes 4K -o out");
  EXPECT_THAT(lowercase(unwrapped(outcome.out)),
              AllOf(HasSubstr("drift"), HasSubstr("spike"), HasSubstr("other work on the machine")))
      << outcome.err;
}

using StudyReport = InFolder;

TEST_F(StudyReport, OfLatencyOnAGpu) {
  expect_snapshot(
      "study_latency.txt",
      shell("commroof report " + shell_command({in_source("tests/stored/1/study-gpu.json")})).out);
}

INSTANTIATE_TEST_SUITE_P(
    Study, Refuses,
    ::testing::Values(
        Refusal{"UnknownName", "commroof study latncy", 2, "algorithms, latency"},
        Refusal{"BadToml", "printf 'sizes = 8\\nranks = [2' >s.toml; commroof study s.toml", 2, "s.toml:2: "},
        Refusal{"UnknownKey", "printf 'sizes = 8\\n[[arm]]\\nlanch = 1' >s.toml; commroof study s.toml", 2,
                "s.toml:3: 'lanch'"},
        Refusal{"BadValue", "printf '\\nsizes = [\"4M-1K\"]' >s.toml; commroof study s.toml", 2,
                "s.toml:2: sizes: '4M-1K'"},
        Refusal{"GateWithoutLibraries", "commroof study latency --backend mpi --fail-over 5%", 2,
                "--fail-over"},
        Refusal{"NoLibraries", "commroof study libraries", 2, "--library"},
        Refusal{
            "BusyMachine",
            "taskset -cp \"$(taskset -cp $$ | grep -oE '[0-9]+$')\" $$ >/dev/null; (while :; do :; done) & "
            "commroof study latency --backend mpi --require-quiet; code=$?; kill $!; exit $code",
            3, "--require-quiet"}),
    [](const auto& instance) { return instance.param.name; });

study::StudyPlan plan_of(const std::string& name, study::Testbed testbed, const Strings& libraries = {}) {
  study::StudyDefinition definition = study::parse_study_file(study::built_in_study(name).value(), name);
  definition.axes.libraries = libraries;
  testbed.probe_library = [](const std::string& path) {
    return Inventory{.library = {path == "/pp" ? "MSCCL++" : "NCCL", path.substr(1), path},
                     .ranks_can_share_gpu = path == "/2.30"};
  };
  return study::plan_study(definition, testbed);
}

Strings names_in(const study::StudyPlan& plan, Collective collective = Collective::all_reduce) {
  Strings names;
  for (const study::Arm& arm : plan.arms) {
    if (arm.collective == collective) names.push_back(arm.name + (arm.unsupported ? "!" : ""));
  }
  return names;
}

supervisor::Layout cluster_of(int nodes) {
  supervisor::Layout layout{
      .ranks = 8 * nodes,
      .nodes = nodes,
      .cluster = supervisor::make_cluster("/bin/x -np {ranks} -H {slots}",
                                          supervisor::expand_hosts(fmt::format("n[1-{}]", nodes)))};
  layout.cluster->per_node = 8;
  return layout;
}

TEST(StudyPlans, ScalingGrowsWithinANodeAndThenByNodes) {
  Strings names = names_in(plan_of("scaling", {cluster_of(3)}));
  std::erase_if(names, [](const std::string& name) { return !name.ends_with("auto"); });
  EXPECT_THAT(names, ElementsAre("2 ranks, auto", "4 ranks, auto", "6 ranks, auto", "8 ranks, auto",
                                 "2 × 8, auto", "3 × 8, auto"));
}

TEST(StudyPlans, LibrariesShareAGpuInOneWay) {
  const auto shared = plan_of("libraries", {{.medium = Medium::shared_gpu, .ranks = 4}}, {"/2.30", "/pp"});
  EXPECT_THAT(names_in(shared), ElementsAre("NCCL 2.30", "NCCL 2.30, LL", "NCCL 2.30, LL128",
                                            "NCCL 2.30, Simple", "MSCCL++ pp"));
  EXPECT_TRUE(shared.arms[0].layout.medium == Medium::time_sliced_gpu && shared.arms[0].sizes.size() == 1);
  EXPECT_THAT(names_in(plan_of("libraries", {cluster_of(4)}, {"MSCCL=/2.30"}), Collective::alltoall),
              ElementsAre("8 ranks, MSCCL!", "2 × 1, MSCCL!", "2 × 8, MSCCL!"));
}

TEST(StudyPlans, EachLibrarysDefaultsAreHeldToTheFirstsOnTheSameShape) {
  Strings pairs;
  for (const study::Arm& arm : plan_of("libraries", {cluster_of(2)}, {"old=/2.28", "new=/2.30"}).arms) {
    if (arm.with_first_library) add_unique(pairs, *arm.with_first_library + " > " + arm.name);
  }
  EXPECT_THAT(pairs, ElementsAre("8 ranks, old > 8 ranks, new", "2 × 1, old > 2 × 1, new",
                                 "2 × 8, old > 2 × 8, new"));
}

using ForeignPrograms = InFolder;

TEST_F(ForeignPrograms, MscclppTestGetsAnArmForEachKernelAndNoFallback) {
  write("allgather_test_perf", "");
  const auto plan = plan_of("libraries", {.layout = cluster_of(2), .binaries = {path("")}});
  const auto arm = std::ranges::find(plan.arms, "2 × 1, MSCCL++ K2", &study::Arm::name);
  ASSERT_NE(arm, plan.arms.end());
  EXPECT_THAT(join(study::program_commands(*arm, {}).at(0).words, " "),
              AllOf(HasSubstr("-np 2 -H n1:1,n2:1 "), HasSubstr("-u MSCCLPP_NCCL_LIB_PATH"),
                    HasSubstr("allgather_test_perf -b 1024"), HasSubstr("-k 2")));
}

/// Adds three repeats of two sizes, whose untimed pass made these choices.
void add_measured(Result& result, const study::Arm& arm, const char* library,
                  const std::array<Choice, 2>& choices, double time_us = 10) {
  const auto step = [&](double own_us) {
    return Result{.runs = {{.collective = Collective::all_reduce,
                            .ranks = 4,
                            .nodes = 1,
                            .medium = Medium::gpus,
                            .library = {library},
                            .complete = true,
                            .points = {{.bytes = kKiB, .time_us = own_us, .choice = choices[0]},
                                       {.bytes = kGiB, .time_us = 500 * own_us, .choice = choices[1]}},
                            .repeats = {{}}}}};
  };
  study::add_arm(arm, {step(1), {step(time_us), step(time_us * 1.002), step(time_us * 0.999)}}, result);
}

TEST(StudyResults, ASettingOrRegistrationThatDidNothingIsFlaggedAndNeverWins) {
  const Choice ring{"RING", "LL"};
  Result result{.study = StudyRecord{.kind = StudyKind::algorithms}};
  add_measured(result, {.name = "auto"}, "NCCL", {ring, ring});
  add_measured(result, {.name = "NVLSTree", .environment = {{"NCCL_ALGO", "NVLSTree"}}}, "NCCL",
               {Choice{"NVLS_TREE", "SIMPLE"}, Choice{"NVLS_TREE", "SIMPLE"}}, 8);
  add_measured(result, {.name = "Tree", .environment = {{"NCCL_ALGO", "Tree"}}}, "NCCL",
               {Choice{"TREE", "LL"}, ring}, 5);
  add_measured(result, {.name = "windows", .registration = Registration::symmetric}, "NCCL", {ring, ring}, 5);
  add_measured(result, {.name = "typo", .environment = {{"NCCL_BUFSIZE", "1"}}}, "NCCL", {ring, ring});
  const std::string text = summary_of(result);
  const std::vector<ArmState>& arms = result.study->arms;
  EXPECT_TRUE(arms.at(1).status == Status::measured && arms.at(1).remark.empty());
  EXPECT_TRUE(arms.at(2).status == Status::ineffective && arms.at(3).status == Status::ineffective);
  EXPECT_THAT(arms[2].remark, AllOf(HasSubstr("NCCL_ALGO=Tree"), HasSubstr("RING LL"), HasSubstr("1 of 2")));
  EXPECT_THAT(arms[3].remark, HasSubstr("symmetric"));
  EXPECT_THAT(text, AllOf(HasSubstr("[arm-ineffective]"), HasSubstr("NCCL_BUFSIZE"),
                          HasSubstr("1 KiB RING LL 10.0 NVLSTree -20.0%"), HasSubstr("at 1 KiB and 1 GiB")));
}

TEST(StudyResults, ASizeThatOneRoundLacksIsKept) {
  const Result whole{.runs = {{.collective = Collective::all_reduce,
                               .ranks = 2,
                               .points = {{.bytes = kKiB, .time_us = 10}, {.bytes = kMiB, .time_us = 20}},
                               .repeats = {{}}}}};
  Result cut = whole;
  cut.runs[0].points.pop_back();
  Result result{.study = StudyRecord{}};
  study::add_arm({.name = "a"}, {std::nullopt, {cut, whole, whole}}, result);
  EXPECT_EQ(result.runs.at(0).points.at(1).repeats_us.size(), 2U);
  EXPECT_EQ(result.notes.at(0).id, "left-out");
  EXPECT_THAT(result.notes.at(0).text, HasSubstr("'a'"));
}

TEST(StudyResults, NcclsKernelsNeverPassForMsccls) {
  const Choice of_nccl{"ncclKernel_AllReduce_RING_LL_Sum_float"};
  Result result{.study = StudyRecord{}};
  add_measured(result, {.name = "no file"}, "MSCCL", {of_nccl, Choice{}});
  add_measured(result, {.name = "small sizes"}, "MSCCL", {Choice{"mscclKernel_Sum_float_LL"}, of_nccl});
  EXPECT_EQ(result.study->arms[0].status, Status::unsupported);
  ASSERT_EQ(result.runs.size(), 1U);
  EXPECT_EQ(result.runs[0].points.size(), 1U);
}

}  // namespace
}  // namespace commroof::test
