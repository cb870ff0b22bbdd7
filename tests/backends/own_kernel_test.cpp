// The product's own all-reduce, as far as that needs no GPU: its plans, and its place in studies and decode.

#include "backends/own_kernel.hpp"

#include <nlohmann/json.hpp>

#include "analysis/link_traffic.hpp"
#include "backends/factory.hpp"
#include "commroof/communicator/error.hpp"
#include "diagnosis/finding.hpp"
#include "result/result_json.hpp"
#include "study/pooling.hpp"
#include "supervisor/supervisor.hpp"
#include "support/process.hpp"
#include "support/property.hpp"
#include "support/samples.hpp"
#include "support/summary.hpp"

namespace commroof::test {
namespace {

RC_GTEST_PROP(KernelPlan, StaysWithinTheMailboxAndStartsNoBlockWithoutWork, ()) {
  const auto algorithm = static_cast<kernel::Algorithm>(*rc::gen::inRange(0, 3));
  const int ranks = *rc::gen::inRange(2, 9);
  const int max_blocks = *rc::gen::inRange(1, 65);
  const std::size_t bytes = 2 + ((std::size_t{1} << *rc::gen::inRange(0, 36)) * *rc::gen::inRange(0U, 8U));
  const kernel::Plan plan =
      kernel::detail::plan_for(algorithm, {1, bytes}, {ranks, max_blocks, *rc::gen::arbitrary<bool>()});
  RC_ASSERT(plan.blocks >= 1U);
  RC_ASSERT(plan.blocks <= static_cast<unsigned>(max_blocks));
  RC_ASSERT(plan.threads == plan.threads / 32 * 32);
  RC_ASSERT(plan.threads <= kernel::detail::max_threads(kernel::detail::scheme_of(plan), ranks));
  const std::size_t each = 8 * std::size_t{plan.parts};
  RC_ASSERT(each * (plan.blocks - 1) * plan.threads < bytes);
}

TEST(KernelCrossovers, LieBetweenTheSizesAndIgnoreAStrayReading) {
  const kernel::Crossovers found = kernel::detail::crossovers_of({{4 * kKiB, 2.0, 1.9, 8},
                                                                  {8 * kKiB, 2.0, 3.0, 8},
                                                                  {16 * kKiB, 4.0, 3.0, 8},
                                                                  {32 * kKiB, 8.0, 5.0, 8},
                                                                  {64 * kKiB, 16.0, 9.0, 8}});
  EXPECT_EQ(found.two_shot_from, 12 * kKiB);
  EXPECT_EQ(found.direct_from, 48 * kKiB);
  EXPECT_EQ(kernel::detail::crossovers_of({{4 * kKiB, 1, 2, 3}}).direct_from, 6 * kKiB);
}

TEST(KernelCrossovers, TheNoteNamesOnlyAlgorithmsThatAreUsed) {
  using kernel::detail::kNever;
  EXPECT_THAT(backends::describe_crossovers({kKiB, kMiB}).text,
              HasSubstr("to two-shot from 1 KiB and to direct from 1 MiB."));
  EXPECT_THAT(backends::describe_crossovers({kKiB, kNever}).text,
              HasSubstr("switches to two-shot from 1 KiB."));
  EXPECT_THAT(backends::describe_crossovers({kNever, kNever}).text, HasSubstr("one-shot at every size"));
}

TEST(KernelTraffic, PacketsAddAQuarterAndOneShotSendsThemToEveryPeer) {
  const auto multiple = [](kernel::Algorithm algorithm) {
    return analysis::traffic_multiple(Collective::all_reduce, backends::choice_of({algorithm, 1, 32}), 4, 1);
  };
  EXPECT_EQ(multiple(kernel::Algorithm::one_shot), 3.75);
  EXPECT_EQ(multiple(kernel::Algorithm::two_shot), 1.875);
  EXPECT_EQ(multiple(kernel::Algorithm::direct), 1.5);
  // A stored result without a wire factor is of packets that were half flags.
  EXPECT_EQ(analysis::traffic_multiple(Collective::all_reduce, {"ONE_SHOT", "LL"}, 4, 1), 6);
}

TEST(KernelStudy, TheLatencyStudysArmRunsTheKernelWithoutNccl) {
  const Inventory two{.gpus = {{.index = 0, .free_bytes = kGiB}, {.index = 1, .free_bytes = kGiB}},
                      .library = {"NCCL", "2.30.7", "/lib/libnccl.so.2"}};
  const study::StudyPlan plan =
      study::plan_study(study::parse_study_file(*study::built_in_study("latency"), "latency"),
                        {.layout = supervisor::lay_out_on_gpus(two, std::nullopt)});
  const auto command = [](const study::Arm& arm) {
    return join(supervisor::worker_commands(arm.layout, {}, "").at(0).words, " ");
  };
  EXPECT_THAT(command(plan.arms.back()), AllOf(HasSubstr("--backend kernel"), Not(HasSubstr("nccl"))));
  EXPECT_THAT(command(plan.arms.front()), Not(HasSubstr("--backend")));
}

/// Adds an arm of five repeats, with a time for each size from 1 KiB up in factors of two.
void add_backend_arm(Result& result, const char* name, const Library& library,
                     const std::vector<double>& times_us, int hidden_size = 0) {
  constexpr double kNoise = 0.002;
  study::ArmSteps steps;
  for (int repeat = -2; repeat <= 2; ++repeat) {
    Run run{.collective = Collective::all_reduce,
            .ranks = 4,
            .nodes = 1,
            .medium = Medium::gpus,
            .library = library,
            .complete = true,
            .repeats = {{}}};
    for (const double time : times_us)
      run.points.push_back({.bytes = kKiB << run.points.size(), .time_us = time * (1 + (kNoise * repeat))});
    steps.repeats.push_back({.runs = {run}});
  }
  study::add_arm({.name = name, .hidden_size = hidden_size}, steps, result);
}

TEST(KernelStudy, ItWinsOnlyWhereItBeatsEveryOtherArm) {
  Result result{.study = StudyRecord{.kind = StudyKind::latency}};
  add_backend_arm(result, "graph", {"NCCL"}, {10, 10, 10, 20, 20});
  add_backend_arm(result, "symmetric", {"NCCL"}, {3, 3, 5, 9, 30});
  add_backend_arm(result, "ours", own_kernel_library(), {2, 2, 5, 12, 25});
  EXPECT_THAT(
      summary_of(result),
      HasSubstr("The kernel is faster from 1 KiB to 2 KiB. Neither was shown to be faster at 4 KiB. NCCL is "
                "faster from 8 KiB to 16 KiB."));
}

TEST(KernelStudy, ArmsWithAnRmsNormAreComparedOnlyWithEachOther) {
  Result result{.study = StudyRecord{.kind = StudyKind::latency}};
  add_backend_arm(result, "graph", {"NCCL"}, {3, 3});
  add_backend_arm(result, "then norm", {"NCCL"}, {6, 6}, 4096);
  add_backend_arm(result, "fused", own_kernel_library(), {4, 4}, 4096);
  EXPECT_THAT(summary_of(result), AllOf(HasSubstr("The kernel is faster from 1 KiB to 2 KiB."),
                                        HasSubstr("all_reduce with RMSNorm")));
}

class KernelInDecode : public InFolder {
 protected:
  /// NCCL takes 20 µs and the kernel 5, at sizes where bytes cost nothing. With an RMSNorm they take 23
  /// and 6.
  nlohmann::json first_row(Medium of_kernel, int fused_hidden_size = 8192) {
    Result result = ideal_result();
    commroof::Run own = ideal_run(result.hosts[0], 4, 5, 1e9);
    own.library = own_kernel_library();
    own.medium = of_kernel;
    commroof::Run fused = ideal_run(result.hosts[0], 4, 6, 1e9);
    fused.library = own.library;
    fused.medium = of_kernel;
    commroof::Run separate = ideal_run(result.hosts[0], 4, 23, 1e9);
    fused.labels = {rmsnorm_label(fused_hidden_size)};
    separate.labels = {rmsnorm_label(8192)};
    result.runs = {separate, fused, own, ideal_run(result.hosts[0], 4, 20, 1e9)};
    write("run.json", result_to_json(result));
    const Outcome outcome = shell(
        "commroof decode --layers 50 --hidden 8192 --tp 4 --batch 1 --from run.json --engine-uses-nccl "
        "--observed-tok-s 100 --json");
    return nlohmann::json::parse(outcome.out)["rows"][0];
  }
};

TEST_F(KernelInDecode, ItIsAWhatIfAndNotTheCeiling) {
  const auto row = first_row(Medium::gpus);
  EXPECT_NEAR(row["ceiling_tok_s"].get<double>(), 500, 0.1);
  EXPECT_NEAR(row["own_kernel"]["ceiling_tok_s"].get<double>(), 2000, 0.1);
  const auto what_if =
      std::ranges::find_if(row["what_ifs"], [](const auto& one) { return one["kind"] == "own_kernel"; });
  ASSERT_NE(what_if, row["what_ifs"].end());
  EXPECT_NEAR((*what_if)["gain"].get<double>(), (10 / 8.5) - 1, 1e-3);
}

TEST_F(KernelInDecode, FusingAlsoSavesTheNormKernels) {
  const auto row = first_row(Medium::gpus);
  EXPECT_NEAR(row["fusion"]["norm_us"].get<double>(), 3, 1e-3);
  const auto what_if =
      std::ranges::find_if(row["what_ifs"], [](const auto& one) { return one["kind"] == "fused_kernel"; });
  ASSERT_NE(what_if, row["what_ifs"].end());
  // 100 calls take 6 µs instead of 23, in a step of 10 ms.
  EXPECT_NEAR((*what_if)["gain"].get<double>(), (10 / 8.3) - 1, 1e-3);
}

TEST_F(KernelInDecode, RowsOfAnotherLengthAreNotCalledMeasuredAndGiveNoGain) {
  const auto row = first_row(Medium::gpus, 1024);
  EXPECT_EQ(row["fusion"]["basis"], "extrapolated");
  EXPECT_EQ(row.at("fusion").at("separate_us"), nullptr);
  EXPECT_EQ(row.at("fusion").at("norm_us"), nullptr);
  EXPECT_THAT(row["what_ifs"].dump(), Not(HasSubstr("fused_kernel")));
}

TEST_F(KernelInDecode, TimesFromOneSharedGpuAreNotSetAgainstALink) {
  const auto row = first_row(Medium::shared_gpu);
  EXPECT_EQ(row.at("own_kernel"), nullptr);
  EXPECT_THAT(row["what_ifs"].dump(), Not(HasSubstr("_kernel")));
  EXPECT_EQ(row.at("fusion").at("separate_us"), nullptr);
}

TEST(KernelResults, WrongOnesAreNotBlamedOnNccl) {
  Result result = ideal_result();
  result.runs.at(0).library = own_kernel_library();
  result.runs[0].points.at(0).wrong = 1;
  EXPECT_THAT(diagnosis::diagnose(result).at(0).remedy.value(), HasSubstr("commroof's kernels"));
}

class RmsNormTable : public InFolder {};

TEST_F(RmsNormTable, IsNeitherJudgedNorComparedAsAPlainAllReduce) {
  const std::string plain = sample("all_reduce.log");
  std::string with_norm = plain;
  with_norm.insert(with_norm.find("# Using devices"), "# Epilogue: rmsnorm:4096 (each time includes more)\n");
  write("plain.log", plain);
  write("norm.log", with_norm);
  EXPECT_EQ(
      label_value(result_from_json(shell("commroof import norm.log --json").out).runs.at(0), kEpilogueLabel),
      "rmsnorm:4096");
  EXPECT_THAT(shell("commroof check norm.log").out, HasSubstr("--rmsnorm"));
  EXPECT_NE(shell("commroof compare plain.log norm.log --fail-over 5").code, 0);
  EXPECT_EQ(shell("commroof compare norm.log norm.log --fail-over 5").code, 0);
  EXPECT_NE(
      shell("sed s/rmsnorm:4096/rmsnorm:1024/ norm.log | commroof compare - norm.log --fail-over 5").code, 0);
}

TEST(RmsNormSizes, AreWholeRowsOrOneShorterRow) {
  const Call call{.datatype = Datatype::bfloat16, .hidden_size = 4096};
  EXPECT_THAT(bench::in_whole_rows(call, {8, 1000, 8192, 10000, 20000}), ElementsAre(992, 8192, 16384));
}

TEST(BackendErrors, KeepTheKindOfAKernelError) {
  using Code = kernel::Error::Code;
  const auto kind_of = [](Code code) { return backends::as_error(kernel::Error("", code)).kind(); };
  EXPECT_EQ(kind_of(Code::unsupported), Failure::Kind::unsupported);
  EXPECT_EQ(kind_of(Code::timeout), Failure::Kind::hung);
  EXPECT_EQ(kind_of(Code::data_loss), Failure::Kind::library_error);
  EXPECT_EQ(kind_of(Code::cuda_error), Failure::Kind::library_error);
  EXPECT_EQ(backends::as_error(InputError("")).code(), ExitCode::bad_input);
  EXPECT_EQ(backends::as_error(std::bad_alloc()).code(), ExitCode::cannot_measure);
}

INSTANTIATE_TEST_SUITE_P(
    Kernel, Refuses,
    ::testing::Values(
        Refusal{"OneRank", "commroof bench all_reduce --backend kernel", 3, "8 ranks, not 1"},
        Refusal{"NineRanks", "commroof bench all_reduce --backend kernel -t 9", 3, "8 ranks, not 9"},
        Refusal{"AllGather", "commroof bench all_gather --backend kernel -t 2", 3, "all_reduce"},
        Refusal{"Integers", "commroof bench all_reduce --backend kernel -t 2 -d int32", 3, "bfloat16"},
        Refusal{"BlocksForNccl", "commroof bench all_reduce --kernel-blocks 4", 2, "--backend kernel"},
        Refusal{"RmsNormOfFloat", "commroof bench all_reduce --rmsnorm 4096", 2, "-d bfloat16"},
        Refusal{"RmsNormOfAllGather", "commroof bench all_gather -d half --rmsnorm 4096", 2,
                "needs all_reduce"},
        Refusal{"OddHiddenSize", "commroof bench all_reduce -d half --rmsnorm 4100", 2, "multiple of 8"},
        Refusal{"RmsNormOnCpus", "commroof bench all_reduce -d half --rmsnorm 4096 --backend mpi", 2,
                "need GPUs"},
        Refusal{"OneCrossover", "commroof bench all_reduce --backend kernel --kernel-crossovers 4K", 2,
                "'4K'"}),
    [](const auto& info) { return std::string(info.param.name); });

}  // namespace
}  // namespace commroof::test
