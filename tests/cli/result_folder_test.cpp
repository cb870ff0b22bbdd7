// No result and no file of the user's is lost to a measuring command.

#include "cli/output/result_folder.hpp"

#include "support/process.hpp"
#include "util/error.hpp"

namespace commroof::test {
namespace {

class OutputFolder : public WithMpi {
 protected:
  static constexpr const char* kTinyRun = "commroof run --backend mpi --ranks 2 --quick --max-bytes 64K";
  static constexpr const char* kTinyStudy = "commroof study s.toml --backend mpi --ranks 2 -o out";
};

TEST_F(OutputFolder, OneThatIsInUseIsRefusedByEveryCommandEvenWithOverwrite) {
  const cli::ResultFolder busy(path("out"), false);
  for (const char* command :
       {"run --backend mpi", "study latency --backend mpi", "tune", "load http://127.0.0.1:1"}) {
    const Outcome outcome = shell(fmt::format("commroof {} -o out --overwrite", command));
    EXPECT_EQ(outcome.code, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr("another commroof is writing to out")) << command;
  }
}

TEST_F(OutputFolder, RunsThatStartTogetherWithoutANameGetAFolderEach) {
  const Outcome outcome =
      shell(fmt::format("{0} & {0} && wait $! && ls commroof-*/result.json >list", kTinyRun));
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_EQ(split_words(read("list")).size(), 2U);
}

TEST_F(OutputFolder, AUsersFileIsNotReplacedWithoutOverwrite) {
  for (const auto& [command, name] : {std::pair{"run --backend mpi", "report.md"},
                                      {"run --backend mpi", "charts/all_reduce-latency.svg"},
                                      {"study latency --backend mpi", "result.csv"},
                                      {"load http://127.0.0.1:1", "report.html"},
                                      {"tune", "nccl.env"},
                                      {"tune", "nccl-rules.txt"}}) {
    write(fmt::format("out/{}", name), "mine");
    const Outcome outcome =
        shell(fmt::format("commroof {} -o out; code=$?; cat out/{}; rm -r out; exit $code", command, name));
    EXPECT_EQ(outcome.code, 2) << name;
    EXPECT_THAT(outcome.err, HasSubstr(fmt::format("out/{} exists", name)));
    EXPECT_EQ(outcome.out, "mine");
  }
}

TEST_F(OutputFolder, ALogWhoseNameIsTakenGetsANumber) {
  write("out/logs/eager.log", "mine");
  ASSERT_EQ(shell(fmt::format("{} -o out", kTinyRun)).code, 0);
  EXPECT_EQ(read("out/logs/eager.log"), "mine");
  EXPECT_THAT(read("out/logs/eager.2.log"), HasSubstr("Out of bounds values"));
  EXPECT_FALSE(file_exists(path("out/.commroof.lock")));
}

TEST_F(OutputFolder, ARefusedCommandLeavesNoneBehind) {
  EXPECT_EQ(shell("commroof run --backend mpi --pairs -o a/b/c").code, 2);
  EXPECT_FALSE(file_exists(path("a")));
}

TEST_F(OutputFolder, AResumedStudyRedoesItsFailedStepAndSparesTheUsersReport) {
  write("s.toml", "sizes = 8192\nrepeats = 2\n");
  const std::string study = fmt::format("LD_PRELOAD={} {}", built("stand_ins/libmpi_faults.so"), kTinyStudy);
  ASSERT_EQ(shell("MPI_FAULT=die " + study).code, 3);
  const Failure failure = result_in("out").failures.at(0);
  EXPECT_TRUE(failure.kind == Failure::Kind::crashed && failure.arm == "default" && failure.rank == 1);

  const Outcome resumed = shell(study);
  ASSERT_EQ(resumed.code, 0) << resumed.out << resumed.err;
  EXPECT_EQ(result_in("out").runs.at(0).repeats.size(), 2U);

  write("out/report.md", "mine");
  EXPECT_THAT(shell(study).err, HasSubstr("out/report.md exists"));
  EXPECT_EQ(read("out/report.md"), "mine");
}

}  // namespace
}  // namespace commroof::test
