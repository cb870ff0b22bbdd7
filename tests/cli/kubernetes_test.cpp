// Runs the scripts of the Kubernetes manifests, with folders and network namespaces in the place of pods.

#include "support/process.hpp"
#include "support/reading.hpp"
#include "util/regex.hpp"

namespace commroof::test {
namespace {

class KubernetesManifests : public WithHosts {
 protected:
  /// Returns the manifest's first script, with its absolute paths moved into the test's folder.
  static std::string script_of(const std::string& manifest) {
    const std::string text = read_file(in_source("packaging/kubernetes/" + manifest)).value();
    static const Regex kBlock(R"(- \|\n((?: {14} {0,8}[^ ].*\n)+?) +exit "\$status"\n)");
    static const Regex kFolder("/(etc|results|root)/");
    return kFolder.replace_all(std::string(kBlock.search(text).value().front().substr(3)), R"(.\0)");
  }
};

TEST_F(KubernetesManifests, ANodeWithoutGpusIsNotAccepted) {
  const Outcome outcome = shell("export CUDA_VISIBLE_DEVICES=\n" + script_of("accept-node.yaml"));
  EXPECT_EQ(outcome.code, 3) << outcome.err;
  EXPECT_EQ(outcome.out, "");
}

TEST_F(KubernetesManifests, TheLauncherMeasuresTheHostsOfTheOperatorsHostfile) {
  write("etc/mpi/hostfile", "n2 slots=1\nn3 slots=1\n");
  write("etc/ssh/ssh_known_hosts", "");
  write("root/.ssh/id_rsa.pub", "key\n");
  const std::string script =
      replaced(script_of("test-nodes.yaml"), "commroof run --backend nccl",
               "commroof run --backend mpi --per-node 1 --quick --max-bytes 64K --min-busbw 1e6");
  const Outcome outcome = on_hosts(3, "ssh() { echo \"reached $5\"; }\n" + script);
  EXPECT_EQ(outcome.code, 1) << "A missed bar must fail the job.\n" << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, ::testing::StartsWith("reached n2\nreached n3\n"));
  ASSERT_EQ(shell("mv results/*/* .").code, 0);
  EXPECT_THAT(hosts_of(result_in("run").runs.back()), ElementsAre("n2", "n3"));
  expect_verified(result_in("pairs"), 1);
}

}  // namespace
}  // namespace commroof::test
