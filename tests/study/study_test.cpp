#include "backends/rank_layout.hpp"
#include "protocol/record_stream.hpp"
#include "study/run/default_sweep.hpp"
#include "study/run/eta_estimator.hpp"
#include "study/study_file.hpp"
#include "supervisor/hang.hpp"
#include "supervisor/layout.hpp"
#include "supervisor/supervisor.hpp"
#include "support/process.hpp"
#include "util/error.hpp"

namespace commroof::test {
namespace {

using namespace study;
using namespace supervisor;
using ::testing::ThrowsMessage;

Inventory inventory_of(const std::vector<int>& indices, bool can_share = true) {
  Inventory inventory{.library = {.path = "/lib/libnccl.so.2"}, .ranks_can_share_gpu = can_share};
  for (const int index : indices) inventory.gpus.push_back({.index = index, .free_bytes = 80 * kGiB});
  return inventory;
}

TEST(StudyFile, TakesAPathWithAnEqualsSignAndAFractionOfASecond) {
  const StudyDefinition study =
      parse_study_file("sizes = 8\npause = 0.5\nlibrary = ['/cuda=12/lib', 'old=lib']\n", "s/a.toml");
  EXPECT_THAT(study.axes.libraries, ElementsAre("/cuda=12/lib", "old=s/lib"));
  EXPECT_EQ(study.pause_s, 0.5);
}

TEST(Layout, SeveralGpusGetOneWorkerEachAndSeeAllDevices) {
  const Layout layout = lay_out_on_gpus(inventory_of({5, 2, 7}), 2);
  const auto commands = worker_commands(layout, {"bench"}, "/meet");
  ASSERT_EQ(commands.size(), 2U);
  EXPECT_THAT(join(commands[1].words, " "), AllOf(HasSubstr("--devices 5,2"), HasSubstr("--rendezvous /meet"),
                                                  Not(HasSubstr("--share-gpu"))));
  ASSERT_EQ(commands[1].environment.size(), 2U);
  EXPECT_EQ(commands[1].environment[0].value, "1");
}

TEST(Layout, OneGpuIsSharedInTheBestWayTheLibraryAllows) {
  const auto threads = worker_commands(lay_out_on_gpus(inventory_of({0}), std::nullopt), {}, "");
  ASSERT_EQ(threads.size(), 1U);
  EXPECT_THAT(join(threads[0].words, " "), AllOf(HasSubstr("--share-gpu"), HasSubstr("-t 4")));

  const Layout old = lay_out_on_gpus(inventory_of({0}, false), std::nullopt);
  EXPECT_EQ(old.medium, Medium::time_sliced_gpu);
  EXPECT_EQ(worker_commands(old, {}, "").size(), 2U);
  EXPECT_EQ(plan_default_sweep(old, {}, false, std::nullopt).sizes.max, 16 * kMiB);
}

TEST(Layout, UnderMpsEachRankOfASharedGpuIsAProcess) {
  Inventory inventory = inventory_of({0});
  inventory.under_mps = true;
  Layout layout = lay_out_on_gpus(inventory, std::nullopt);
  EXPECT_EQ(layout.medium, Medium::shared_gpu);
  const auto commands = worker_commands(layout, {}, "");
  ASSERT_EQ(commands.size(), 4U);
  EXPECT_THAT(join(commands[3].words, " "),
              AllOf(HasSubstr("--share-gpu"), Not(HasSubstr(" -t ")), Not(HasSubstr("--ignore-mps"))));
  layout.medium = Medium::time_sliced_gpu;
  EXPECT_THAT(join(worker_commands(layout, {}, "").at(0).words, " "), HasSubstr("--ignore-mps"));
}

TEST(Layout, AnMpsClientKeepsItsPartOfTheSmsUnlessThePartsOverlap) {
  EXPECT_EQ(backends::multiprocessors_of_process(132, 4, std::nullopt), 33);
  EXPECT_EQ(backends::multiprocessors_of_process(32, 4, 25), 32);
  EXPECT_EQ(backends::multiprocessors_of_process(32, 8, 25), 16);
  EXPECT_EQ(backends::multiprocessors_of_process(32, 1, 25), 32);
}

TEST(Layout, WhatCannotWorkIsRefusedWithTheReason) {
  EXPECT_THAT([] { lay_out_on_gpus(inventory_of({0, 1}), 4); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("--ranks 4"), HasSubstr("2 GPUs"))));
  Inventory full = inventory_of({0, 1});
  full.gpus[1].free_bytes = 100 * kMiB;
  EXPECT_THAT([&] { lay_out_on_gpus(full, std::nullopt); },
              ThrowsMessage<MeasurementError>(AllOf(HasSubstr("GPU 1"), HasSubstr("100 MiB"))));
}

TEST(DefaultSweepPlan, ShortHostMemoryEndsTheSweepEarlyAndSaysSo) {
  const Layout layout = {.medium = Medium::host_memory, .ranks = 4};
  Host host{.before = {.memory_available_bytes = 512 * kMiB}};
  const DefaultSweepPlan plan = plan_default_sweep(layout, host, false, std::nullopt);
  EXPECT_EQ(plan.sizes.max, 16 * kMiB);
  EXPECT_THAT(plan.notes.at(0).text, AllOf(HasSubstr("16 MiB"), HasSubstr("8 GiB"), HasSubstr("fits")));
  host.before.memory_available_bytes = 64 * kMiB;
  EXPECT_THROW(plan_default_sweep(layout, host, false, std::nullopt), MeasurementError);
}

TEST(EtaEstimator, LearnsThatStepsTakeLongerThanExpected) {
  EtaEstimator eta(std::vector(10, Seconds(1)));
  EXPECT_DOUBLE_EQ(eta.time_left().count(), 10);
  for (int step = 1; step <= 8; ++step) eta.finish_step(Seconds(3 * step));
  EXPECT_DOUBLE_EQ(eta.fraction_done(), 0.8);
  EXPECT_NEAR(eta.time_left().count(), 6, 1);
}

TEST(BenchRequest, SpellsOnlyTheFlagsThatItsMembersAskFor) {
  EXPECT_EQ(join(BenchRequest{.sizes = {.min = 8, .max = 64, .factor = 2}}.to_arguments(), " "),
            "all_reduce -b 8 -e 64 -f 2 -d float --launch eager");
  BenchRequest request{.collectives = {Collective::all_gather, Collective::broadcast},
                       .sizes = {.exact = true, .listed = {6, 1024}},
                       .launches = {Launch::eager, Launch::graph},
                       .placement = Placement::in_place,
                       .registration = Registration::symmetric,
                       .environment = {{"NCCL_ALGO", "Ring"}},
                       .adaptive = BenchRequest::Sampling{2, 0.05},
                       .more_flags = {"--tails"}};
  request.silence_nccl();
  EXPECT_EQ(
      join(request.to_arguments(), " "),
      "all_gather,broadcast --sizes 6,1024 --exact-sizes -d float --launch eager,graph --placement in_place "
      "-R 2 --env NCCL_ALGO=Ring --env NCCL_DEBUG=WARN --adaptive --interval 2 --point-time 0.05 --tails");
  const BenchRequest trace{
      .trials = {{Collective::all_reduce, 16, force_algorithm(TunerAlgorithm::tree, Protocol::ll, 4)}},
      .is_trace = true};
  EXPECT_EQ(join(trace.to_arguments(), " "),
            "all_reduce --trials all_reduce:16:tree:ll:4 -d float --launch eager --attribute");
}

/// Returns a shell command that reports this failure as a worker does.
std::string reports(const Failure& failure) { return shell_command({"printf", "%s", failure_line(failure)}); }

std::string failure_of(const Strings& scripts, Seconds timeout = Seconds(60)) {
  std::vector<ChildCommand> commands;
  for (const std::string& script : scripts) commands.push_back({.words = {"/bin/sh", "-c", script}});
  const auto failure = supervise(commands, {timeout});
  return failure ? failure->what() : "";
}

TEST(Supervisor, EndsTheOthersAndNamesTheRankThatFailed) {
  EXPECT_EQ(failure_of({"true", "true"}), "");
  EXPECT_THAT(failure_of({"sleep 600", "kill -SEGV $$"}),
              ::testing::ContainsRegex("rank 1 on .* was killed by signal 11"));
  EXPECT_EQ(failure_of({"sleep 600", reports({.message = "no luck."}) + " >&2; exit 3"}), "no luck.");
  EXPECT_THAT(failure_of({"echo '@commroof 00000000 [1,{}]'; sleep 600"}), HasSubstr("damaged"));
}

TEST(Supervisor, EndsAJobWhoseLauncherOutlivesAFailedRank) {
  EXPECT_EQ(failure_of({"printf ' 3: '; " + reports({.message = "no luck."}) + "; sleep 600"}), "no luck.");
}

TEST(Supervisor, AWrappersErrorLineIsNoFailureOfTheWorkers) {
  EXPECT_EQ(failure_of({"echo 'error: module cache is stale'"}), "");
}

TEST(Supervisor, AFailureWithALongMessageTravelsInOneLine) {
  const Failure failure{Failure::Kind::library_error, std::string(5000, '"'), 3, "n7", "measuring"};
  const std::string line = failure_line(failure);
  EXPECT_LT(line.size(), 1000U);
  const Failure arrived = std::get<Failure>(decode_record(line).value());
  EXPECT_TRUE(arrived.kind == failure.kind && arrived.rank == 3 && arrived.host == "n7");
  EXPECT_THAT(arrived.message, ::testing::EndsWith("\"\"..."));
}

TEST(Layout, CardsThatAreBridgedInPairsAreJoinedByNvlinkOnlyWithinAPair) {
  Host host;
  Layout layout{.ranks = 4};
  for (int index = 0; index < 4; ++index) {
    host.before.gpus.push_back({.index = index,
                                .uuid = fmt::format("GPU-{}", index),
                                .bus_id = fmt::format("bus{}", index),
                                .nvlinks = {{fmt::format("bus{}", index ^ 1), 4}}});
    layout.gpus.push_back({.index = index, .uuid = fmt::format("GPU-{}", index)});
  }
  EXPECT_FALSE(is_joined_by_nvlink(layout, host));
  layout.gpus = {layout.gpus[2], layout.gpus[3]};
  EXPECT_TRUE(is_joined_by_nvlink(layout, host));
}

TEST(Hangs, NoRankIsBlamedWhenAllWaitAlike) {
  const auto stall = [](int rank, Phase phase) {
    return Stall{rank, 2, fmt::format("h{}", rank / 2), "measuring", phase, 4};
  };
  const Failure alike = explain_hang({stall(2, Phase::polling), stall(0, Phase::polling)}, {}, Seconds(5));
  EXPECT_THAT(alike.message, AllOf(HasSubstr("ranks 0-3 on h0 and h1"), HasSubstr("--timeout")));
  EXPECT_TRUE(alike.kind == Failure::Kind::hung && !alike.rank && !alike.host);
  const Failure late = explain_hang({stall(2, Phase::polling), stall(0, Phase::at_barrier)}, {}, Seconds(5));
  EXPECT_THAT(late.message, ::testing::StartsWith("ranks 2 and 3 on h1 "));
  EXPECT_TRUE(late.rank == 2 && late.host == "h1" && late.activity == "measuring");
}

TEST(Supervisor, KillsASilentWorkerThatIgnoresSigterm) {
  EXPECT_THAT(failure_of({"trap '' TERM; sleep 600"}, Seconds(0.01)), HasSubstr("silent"));
}

}  // namespace
}  // namespace commroof::test
