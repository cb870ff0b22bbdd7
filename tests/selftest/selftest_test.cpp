#include <random>

#include "selftest/anonymiser.hpp"
#include "support/process.hpp"

namespace commroof::test {
namespace {

using testing::Not;

selftest::Anonymiser anonymiser_of_alice() {
  selftest::Anonymiser anonymiser;
  anonymiser.hide_host("dgx-07.lab.acme.com");
  anonymiser.hide("alice", "user");
  anonymiser.hide_value_of({"NCCL_COMM_ID", "head.corp:29500"});
  return anonymiser;
}

TEST(Anonymiser, ReplacesNamesAddressesFoldersAndIdsInNcclsLines) {
  for (const auto& [line, expected] : std::vector<std::pair<std::string, std::string>>{
           {"dgx-07:4117:4120 [0] NCCL INFO Bootstrap: Using eth0:10.4.0.17<0>",
            "host1:4117:4120 [0] NCCL INFO Bootstrap: Using eth0:address1<0>"},
           {"OOB ib0:fe80::1a2b:3c4d%ib0<0> to 2001:db8:0:1:2:3:4:5<4711>",
            "OOB ib0:address1%ib0<0> to address2<4711>"},
           {"remoteGids::ffff:10.0.0.7 mac 0c:42:a1:b2:c3:d4", "remoteGids::ffff:address1 mac address2"},
           {"on dgx-07.lab.acme.com and n2.lab.acme.com, by alice_1", "on host1 and n2.domain, by user_1"},
           {"NCCL_COMM_ID set by environment to head.corp:29500", "NCCL_COMM_ID set by environment to ..."},
           {"Loaded /scratch/moonshot/lib/libnccl.so.2, file=../moonshot/topo.xml",
            "Loaded .../libnccl.so.2, file=..."},
           {"nccl_192.0.2.9_7.log on head, in ~/secret", "nccl_address1_7.log on host2, in ..."},
           {"see tcp://store.acme.org:1234", "see tcp://address1:1234"},
           {"GPU-3ded10f8-ed48-f52a-2501-e14badd86731 commId 0x9f2c3a51d07be641 guid 0c42a10300b2c3d4",
            "GPU-id1 commId id2 guid id3"}})
    EXPECT_EQ(anonymiser_of_alice().anonymise_line(line), expected);
}

TEST(Anonymiser, KeepsWhatDescribesTheHardware) {
  for (const char* line : {"Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read at 12:34:56",
                           "NCCL 2.30.7, driver 580.178.04, 450 GB/s",
                           "busId 00000000:1b:00.0 /sys/class/infiniband/mlx5_0 lo:127.0.0.1<0>",
                           "137438953472000 bytes, std::bad_alloc", "malice on dgx-070"})
    EXPECT_EQ(anonymiser_of_alice().anonymise_line(line), line);
}

TEST(Anonymiser, KeepsALabelThatEqualsTheNameOfAHostOrUser) {
  selftest::Anonymiser anonymiser;
  anonymiser.hide_host("gpus");
  anonymiser.hide("arm", "user");
  const std::vector<Label> labels{{"pair", "gpus"}, {"arm", "own-kernel"}};
  Result result;
  auto& run = result.runs.emplace_back();
  run.labels = labels;
  run.devices.emplace_back().host = "gpus";
  anonymiser.anonymise(result);
  EXPECT_EQ(run.labels, labels);
  EXPECT_EQ(run.devices.at(0).host, "host1");
}

TEST(Anonymiser, EqualAddressesStayEqualAndOthersStayApart) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  selftest::Anonymiser anonymiser;
  std::map<std::string, std::string> originals;
  for (int i = 0; i < 500; ++i) {
    const std::string address = i % 2 == 0 ? fmt::format("10.{}.0.{}", random() % 4, random() % 20)
                                           : fmt::format("fd{:02x}::{:x}", random() % 4, random() % 20);
    const std::string replaced = anonymiser.anonymise_line(fmt::format("[{}]:80", address));
    EXPECT_THAT(replaced, testing::MatchesRegex(R"(\[address[0-9]+\]:80)"));
    EXPECT_EQ(originals.try_emplace(replaced, address).first->second, address);
  }
  EXPECT_LE(originals.size(), 160U);
}

class SelfTestCommand : public WithMpi {
 protected:
  Outcome selftest(const std::string& variables = "") {
    write("zebra/file", "");
    return shell(variables +
                 " USER=alice NCCL_COMM_ID=head.acme.com:99 NCCL_RAS_ADDR=10.9.8.7:1 "
                 "NCCL_TOPO_FILE=/srv/moonshot/topo.xml "
                 "NCCL_CONF_FILE='/mnt/zebra corp/okapi team/nccl.conf' NCCL_GRAPH_FILE=okapi/g.xml "
                 "NCCL_PEERS=ibex01,ibex02 NCCL_ALGO=Ring "
                 "commroof selftest --backend mpi --ranks 2 --quick -o zebra/../out");
  }

  void expect_nothing_private_in(const std::string& folder) {
    EXPECT_EQ(shell("grep -rwoh -e \"$(hostname)\" -e alice -e acme -e 10.9.8.7 -e moonshot -e zebra -e "
                    "okapi -e ibex02 -e \"$PWD\" -e " +
                    built("") + " " + folder)
                  .out,
              "");
  }
};

TEST_F(SelfTestCommand, RunsWhatSuitsTheMachineAndLeavesNothingPrivate) {
  const Outcome outcome = selftest();
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const Result result = result_in("out");
  expect_verified(result, 3);
  ASSERT_GT(result.self_tests.size(), 3U);
  for (const SelfTest& test : result.self_tests) {
    const bool needs_no_gpu = &test - result.self_tests.data() < 3;
    EXPECT_EQ(name_of(test.status), needs_no_gpu ? "passed" : "skipped") << test.name;
  }
  EXPECT_EQ(result.hosts.at(0).name, "host1");
  EXPECT_THAT(read("out/result.json"), HasSubstr("\"Ring\""));
  EXPECT_THAT(read("out/logs/collectives.log"), Not(testing::IsEmpty()));
  expect_nothing_private_in("out");
  EXPECT_THAT(selftest().err, HasSubstr("out is not empty"));
}

TEST_F(SelfTestCommand, AFailedTestIsAFindingAndTheOthersStillRun) {
  const Outcome outcome = selftest("MPI_FAULT=corrupt LD_PRELOAD=" + built("stand_ins/libmpi_faults.so"));
  EXPECT_EQ(outcome.code, 1) << outcome.out << outcome.err;
  const Result result = result_in("out");
  EXPECT_EQ(result.self_tests.at(0).status, SelfTest::Status::failed);
  EXPECT_EQ(result.self_tests.back().name, "own-kernel-stress");
  EXPECT_THAT(shell("commroof check out").out, HasSubstr("[self-test-failed]"));
  expect_nothing_private_in("out");
}

}  // namespace
}  // namespace commroof::test
