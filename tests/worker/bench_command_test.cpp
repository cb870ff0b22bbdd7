// `bench` as a stand-in for nccl-tests, through the real binary, over MPI.

#include <nlohmann/json.hpp>

#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/snapshot.hpp"

namespace commroof::test {
namespace {

class BenchCommand : public WithMpi {
 protected:
  Outcome bench(int ranks, const std::string& arguments, const std::string& fault = "none") {
    return shell(fmt::format("mpirun -np {} -x MPI_FAULT={} -x LD_PRELOAD={} commroof bench {} --backend mpi",
                             ranks, fault, built("stand_ins/libmpi_faults.so"), arguments));
  }

  /// Returns those columns of each row, joined by spaces.
  static Strings cells_of(const std::string& table, const std::vector<std::size_t>& columns) {
    Strings rows;
    for (const std::string_view line : split(table, '\n')) {
      if (line.empty() || line.starts_with('#')) continue;
      Strings cells;
      for (const std::size_t column : columns) cells.emplace_back(split_words(line).at(column));
      rows.push_back(join(cells, " "));
    }
    return rows;
  }
};

TEST_F(BenchCommand, EveryCollectiveVerifiesInEveryTypeOperatorAndRootThatMpiHas) {
  for (const int ranks : {2, 3}) {
    const Outcome outcome =
        bench(ranks, fmt::format("{} -d all -o all -r -1 -b 27 -e 100K -f 53 --exact-sizes -u 1 -n 1 --json",
                                 kEveryCollective));
    ASSERT_EQ(outcome.code, 0) << outcome.err;
    const Result result = result_from_json(outcome.out);
    // Eight types and four operators.
    const int runs = ((2 + ranks) * 32) + ((4 + (3 * ranks)) * 8);
    expect_verified(result, static_cast<std::size_t>(runs));
    EXPECT_THAT(result.notes.at(0).text, AllOf(HasSubstr("avg"), HasSubstr("bfloat16")));
    EXPECT_EQ(result.notes.at(0).id, "left-out");
  }
}

TEST_F(BenchCommand, PrintsNcclTestsTableOnce) {
  const Outcome outcome = bench(3, "reduce_scatter -b 16 -e 1K -f 8");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(cells_of(outcome.out, {0, 1, 2, 3, 4, 8, 12}),
              ElementsAre("0 0 float sum -1 0 0", "96 8 float sum -1 0 0", "1008 84 float sum -1 0 0"));
}

TEST_F(BenchCommand, TypesRootsAndCyclesShareOneTable) {
  const Outcome outcome = bench(2, "gather -b 1K -e 1K -d int8,double -r -1 -N 2 -c 0");
  EXPECT_THAT(cells_of(outcome.out, {1, 2, 3, 4, 8}),
              ElementsAre("512 int8 none 0 N/A", "512 int8 none 0 N/A", "512 int8 none 1 N/A",
                          "512 int8 none 1 N/A", "64 double none 0 N/A", "64 double none 0 N/A",
                          "64 double none 1 N/A", "64 double none 1 N/A"));
  EXPECT_THAT(outcome.out, HasSubstr("Out of bounds"));
  EXPECT_EQ(outcome.out.find("Out of bounds"), outcome.out.rfind("Out of bounds"));
}

TEST_F(BenchCommand, OurOwnReadersReadEveryCollectivesTableWithEveryColumn) {
  const Outcome outcome = bench(
      2, fmt::format(
             "{} -b 64K -e 64K -m 2 -z 3 -I 1 -K 1 -S 1 --tails --tail-samples 50 --enqueue-time --per-rank",
             kEveryCollective));
  write("table", outcome.out);
  const Result result = result_from_json(shell("commroof import table --json").out);
  expect_verified(result, 10);
  EXPECT_THAT(result.notes, IsEmpty());
  for (const commroof::Run& run : result.runs)
    EXPECT_TRUE(run.inferred.empty() && run.points.size() == 2 && run.medium == Medium::host_memory);
}

TEST_F(BenchCommand, ActsAsTheProgramThatALinkNames) {
  const Outcome outcome = shell(
      "ln -s \"$(command -v commroof)\" broadcast_perf && mpirun -np 2 ./broadcast_perf -b8 --maxbytes=0.5K "
      "-f 0x40 -r 1 -y 0 --backend mpi");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("# Collective test concluded: broadcast_perf"));
  EXPECT_THAT(cells_of(outcome.out, {0, 4}), ElementsAre("8 1", "512 1"));
}

TEST_F(BenchCommand, ASplitRunsGroupsSideBySideAndCountsTheFirst) {
  const Outcome outcome = shell(
      "NCCL_TESTS_SPLIT='DIV 3' mpirun -np 5 commroof bench all_gather,hypercube --backend mpi -b 1K -e 1K "
      "--json");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Result result = result_from_json(outcome.out);
  expect_verified(result, 2);
  EXPECT_TRUE(result.runs[0].ranks == 3 && result.runs[0].devices.at(4).group == 1 &&
              result.runs[0].points[0].bytes == 1008);
}

TEST_F(BenchCommand, WritesNcclTestsJsonWithoutSecretsAndKeepsAnEarlierFile) {
  write("out.json", "earlier");
  ASSERT_EQ(bench(2,
                  "alltoall -b 1K -e 1K -n 5 -I 1 -K 2 -C 1 -J out.json --env NCCL_PROTO=LL --env "
                  "MY_KEY=hunter2 --env=A=hunter2")
                .code,
            0);
  EXPECT_EQ(read("out.json"), "earlier");
  EXPECT_THAT(read("out.json.0"), AllOf(HasSubstr("NCCL_PROTO=LL"), Not(HasSubstr("hunter2"))));
  const auto json = nlohmann::json::parse(read("out.json.0"));
  EXPECT_EQ(json.at("args").at(0), "alltoall_perf");
  EXPECT_EQ(json.at("out_of_bounds").at("okay"), "true");
  const auto& row = json.at("results").at(0);
  EXPECT_EQ(row.at("root"), "    -1");
  EXPECT_TRUE(row.at("in_place").at("nwrong").is_null() && row.at("out_of_place").at("cpu_time") > 0);
  const auto& iterations = row.at("out_of_place_per_iter");
  const std::vector<double> times = iterations.at("times_us");
  EXPECT_EQ(iterations.at("max_us"), std::max({times.at(2), times.at(3), times.at(4)}));
  EXPECT_EQ(iterations.at("per_process_max_times_us").size(), 2U);
}

TEST_F(BenchCommand, ASlowRankIsNamedAndShowsInTheMeanAndTheMaximumButNotTheMinimum) {
  // Rank 1 sleeps for 50 ms after each operation, and rank 0 does not wait for that in a loop of one.
  const auto time_with = [&](int average) {
    return parse_real(
               cells_of(bench(2, fmt::format("all_reduce -b 8K -e 8K -n 1 -a {}", average), "slow").out, {5})
                   .at(0))
        .value();
  };
  EXPECT_GE(time_with(3), 50'000);
  EXPECT_GE(time_with(1), 25'000);
  // Other work can only add time, so one fast reading shows that the minimum is taken.
  bool has_seen_rank_0 = false;
  for (int tries = 0; tries < 10 && !has_seen_rank_0; ++tries) has_seen_rank_0 = time_with(2) < 25'000;
  EXPECT_TRUE(has_seen_rank_0);
  const Outcome outcome = bench(2, "all_reduce -b 8K -e 8K -n 1 --per-rank", "slow");
  EXPECT_THAT(unwrapped(outcome.err),
              AllOf(HasSubstr("straggler"), ::testing::ContainsRegex("[Rr]ank 1 on ")));
}

TEST_F(BenchCommand, WrongDataOrTooLittleBandwidthExitsWith1) {
  const Outcome outcome = bench(2, "all_reduce -b 8K -e 8K --json", "corrupt");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("rank 1"), HasSubstr("1234")));
  EXPECT_EQ(result_from_json(outcome.out).runs.at(0).points.at(0).wrong, 1U);

  const Outcome slow =
      shell("NCCL_TESTS_MIN_BW=1e6 mpirun -np 2 commroof bench all_reduce --backend mpi -b 8 -e 8");
  EXPECT_EQ(slow.code, 1);
  EXPECT_THAT(slow.out, ::testing::ContainsRegex("Avg bus bandwidth +: [0-9.e-]+ FAILED"));
}

TEST_F(BenchCommand, WarningsAndRefusalsMatchTheSnapshot) {
  std::string messages;
  for (const char* arguments :
       {"alltoallv", "all_gather --chain 4", "all_reduce --adaptive -m 2", "all_reduce -G 1 -I 1 -n 20000",
        "all_reduce,reduce -J out.json", "all_reduce --backend mpi -g 2",
        "all_reduce --backend mpi --devices 0", "all_reduce --backend mpi -d half",
        "reduce --backend mpi -r 1 -K 1", "all_reduce --backend kernel -R 1 -G 1 -z 1",
        "all_reduce --backend kernel -t 2 -o max"})
    messages += fmt::format("$ commroof bench {}\n{}", arguments,
                            shell(fmt::format("commroof bench {}", arguments)).err);
  expect_snapshot("bench-refusals.txt", messages);
}

INSTANTIATE_TEST_SUITE_P(
    Bench, Refuses,
    ::testing::Values(
        Refusal{"UnsupportedFlag", "commroof bench all_reduce -D 1", 2, "--device_implementation"},
        Refusal{"UnknownFlag", "commroof bench all_reduce -Q 1", 2, "-Q"},
        Refusal{"UnknownType", "commroof bench all_reduce -d fp4", 2, "'fp4'"},
        Refusal{"Alltoallv", "commroof bench alltoallv", 2, "alltoallv"},
        Refusal{"RootOutside", "commroof bench reduce --backend mpi -r 1", 2, "--root: 1"},
        Refusal{"OnePlacementInATable", "commroof bench all_reduce --placement in_place", 2, "--json"},
        Refusal{"BadSplit", "NCCL_TESTS_SPLIT='MOD 0' commroof bench all_reduce", 2,
                "NCCL_TESTS_SPLIT: 'MOD 0'"},
        Refusal{"GpuFlagOnCpus", "commroof bench all_reduce --backend mpi -g 8", 2, "--backend mpi"},
        Refusal{"TypeThatMpiLacks", "commroof bench all_reduce --backend mpi -d half", 3, "half"},
        Refusal{
            "SendsBefore27",
            "STAND_IN_VERSION=2604 commroof bench alltoall --nccl-lib $STAND_INS/libnccl_all_reduce_only.so",
            3, "NCCL 2.7"},
        Refusal{
            "GraphsBefore29",
            "STAND_IN_VERSION=2804 commroof bench all_reduce -G 1 --nccl-lib $STAND_INS/libnccl_stand_in.so",
            3, "NCCL 2.9"},
        Refusal{"Fp8Before224",
                "STAND_IN_VERSION=22304 commroof bench all_gather -d f8e4m3 --nccl-lib "
                "$STAND_INS/libnccl_stand_in.so",
                3, "2.23.4"},
        Refusal{
            "WindowsBefore227",
            "STAND_IN_VERSION=22602 commroof bench all_reduce -R 2 --nccl-lib $STAND_INS/libnccl_stand_in.so",
            3, "NCCL 2.27"},
        Refusal{"MissingCollective",
                "STAND_IN_VERSION=22809 commroof bench broadcast --nccl-lib $STAND_INS/libnccl_stand_in.so",
                3, "ncclBroadcast"},
        Refusal{
            "MissingSends",
            "STAND_IN_VERSION=22809 commroof bench gather --nccl-lib $STAND_INS/libnccl_all_reduce_only.so",
            3, "ncclSend"},
        Refusal{"MissingOperator",
                "STAND_IN_VERSION=22809 commroof bench all_reduce -o mulsum --nccl-lib "
                "$STAND_INS/libnccl_stand_in.so",
                3, "ncclRedOpCreatePreMulSum"}),
    [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace commroof::test
