// The real torchrun, on hosts that are network namespaces. Without a GPU its ranks can meet and exchange
// their state, but cannot measure: the only backend for CPUs needs an MPI, which torchrun does not provide.

#include "supervisor/cluster.hpp"
#include "support/process.hpp"

namespace commroof::test {
namespace {

class TorchrunOnHosts : public WithHosts {
 protected:
  void SetUp() override {
    WithHosts::SetUp();
    if (!IsSkipped() && lacks_built_file(kProgram)) GTEST_SKIP() << "run scripts/setup python";
  }

  static std::string torchrun(std::string_view flags) {
    return fmt::format("{} {} --rdzv-backend c10d --no-python", shell_command({built(kProgram)}), flags);
  }

  static void expect_described_hosts(const Result& result) {
    Strings names;
    for (const Host& host : result.hosts) names.push_back(host.name);
    EXPECT_THAT(names, ::testing::UnorderedElementsAre("n2", "n3"));
  }

 private:
  static constexpr const char* kProgram = "python-tools/bin/torchrun";
};

TEST_F(TorchrunOnHosts, RanksOfBenchMeetInASharedFolderAndReportOnce) {
  write("job", fmt::format("CUDA_VISIBLE_DEVICES= {} {} bench all_reduce --backend nccl -T 60 --json "
                           "--records --rendezvous shared",
                           torchrun("--nnodes 2 --nproc-per-node 2 --rdzv-endpoint n2"),
                           shell_command({built("commroof")})));
  const Outcome outcome =
      on_hosts(3, fmt::format("for host in n2 n3; do {} --enter $host sh job & done; wait",
                              shell_command({in_source("tests/support/with-hosts")})));
  Result result;
  std::vector<int> started;
  Strings failed_steps;
  for (const Record& record : records_in(outcome.out)) {
    apply_record(record, result);
    if (const auto* process = std::get_if<ProcessStarted>(&record)) started.push_back(process->process);
    if (const auto* failure = std::get_if<Failure>(&record))
      failed_steps.push_back(failure->activity.value());
  }
  EXPECT_THAT(started, ::testing::UnorderedElementsAre(0, 1, 2, 3)) << outcome.err;
  expect_described_hosts(result);
  EXPECT_THAT(failed_steps, ElementsAre("loading the library")) << outcome.err;
  EXPECT_EQ(shell("ls -A shared").out, "");
}

TEST_F(TorchrunOnHosts, RunProbesEveryHostThroughATemplateAndExplainsTheMissingMpi) {
  const std::string launcher =
      "mpirun -np {nodes} -H {hosts} --bind-to none " +
      torchrun("--nnodes {nodes} --nproc-per-node {per_node} --rdzv-endpoint {first_host}");
  const Outcome outcome =
      on_hosts(3, "commroof run --backend mpi --hosts n3,n2 --per-node 2 -o out --launcher " +
                      shell_command({launcher}));
  ASSERT_EQ(outcome.code, 3) << outcome.out << outcome.err;
  const Result result = result_in("out");
  expect_described_hosts(result);
  EXPECT_THAT(result.failures.at(0).message,
              AllOf(HasSubstr("torchrun started 4 copies"), HasSubstr("provides no MPI")));
  EXPECT_THAT(survivors(), IsEmpty());
}

TEST(Cluster, ARanksHostIsNotGuessedWhereTheLauncherHasItsOwnOrder) {
  const auto hosts_by_rank = [](const std::string& launcher) {
    return supervisor::make_cluster(launcher, {"b", "a"}).hosts_by_rank();
  };
  EXPECT_THAT(hosts_by_rank("/bin/mpirun -np {ranks} -H {slots}"), ElementsAre("b", "a"));
  EXPECT_THAT(hosts_by_rank("/bin/mpirun -H {hosts} /bin/torchrun --nproc-per-node {per_node}"), IsEmpty());
  EXPECT_THAT(hosts_by_rank("env srun -n {ranks} -w {hosts}"), IsEmpty());
}

}  // namespace
}  // namespace commroof::test
