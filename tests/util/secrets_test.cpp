#include "util/secrets.hpp"

#include "support/process.hpp"
#include "support/reading.hpp"

namespace commroof::test {
namespace {

constexpr std::array kLinesWithASecret{"HF_TOKEN=s3cret ./run",
                                       "DATABASE=\"a s3cret\" ./run",
                                       "serve --api-key s3cret --port 1",
                                       "serve --hf-token=s3cret",
                                       "Namespace(api_key='s3cret', port=1)",
                                       R"({"password": "s3cret"})",
                                       R"({\"access_token\":\"s3cret\"})",
                                       "Authorization: Bearer s3cret",
                                       "fetch https://me:s3cret@host/x",
                                       "fetch https://host/x?sig=s3cret",
                                       "post https://hooks.example/T0/s3cret failed",
                                       "connect me:s3cret@db",
                                       "NCCL_AUTH set by environment to s3cret",
                                       "incorrect key sk-proj-s3cret provided"};

using Secrets = InFolder;

TEST_F(Secrets, InQuotedLinesReachNoOutput) {
  int number = 0;
  for (const char* line : kLinesWithASecret) {
    // The second is cut off in the middle of the secret.
    for (const std::size_t padding : {1U, 270U}) {
      const std::string words = std::string(padding, 'x') + " " + line;
      write(fmt::format("logs/{}", ++number),
            fmt::format("n:1:1 [0] x.cc:1 NCCL WARN {0}\nSegmentation fault {0}\n", words));
    }
  }
  const Outcome outcome = shell(
      "commroof import logs --json; commroof import logs --csv; commroof check logs; commroof report logs -o "
      "r; cat r/re*");
  EXPECT_THAT(outcome.out, HasSubstr("HF_TOKEN=... ./run"));
  EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("s3")));
}

TEST(HidingSecrets, KeepsWhatADiagnosisNeeds) {
  for (const char* line :
       {"WorkNCCL(SeqNum=19, OpType=ALLREDUCE, NumelIn=4, Timeout(ms)=12000) ran for 12020",
        "NCCL_ALGO=Ring ./all_reduce_perf -b 8 --max-tokens 5",
        "key-value store by key '0', but Timeout waiting for key: default_pg/0/0",
        "Got completion from peer 10.0.0.2<1> with status=12 rkey=0x1 localGid ::ffff:10.0.0.1"})
    EXPECT_EQ(hide_secrets(line), line);
}

TEST(HidingSecrets, LeavesOutSettingsWhoseValueOrNameGivesThemAway) {
  for (const Variable& variable : {Variable{"UCX_PWD", "s3cret"},
                                   {"NCCL_X", "Authorization: Bearer s3cret"},
                                   {"NCCL_DSN", "user:s3cret@db"},
                                   {"NCCL_DSN", "host=db password=s3cret"},
                                   {"NCCL_NOTIFY", "https://hooks.example/T0/s3cret"}}) {
    EXPECT_FALSE(is_recordable(variable)) << variable.value;
    EXPECT_THAT(without_secrets({"--env", variable.name + "=" + variable.value}).back(),
                Not(HasSubstr("s3cret")));
  }
  for (const Variable& variable : {Variable{"NCCL_IB_HCA", "=mlx5_0:1,mlx5_1:1"},
                                   {"NCCL_COMM_ID", "10.0.0.1:5000"},
                                   {"NCCL_TOPO_FILE", "/etc/t.xml"}})
    EXPECT_TRUE(is_recordable(variable)) << variable.value;
}

TEST_F(Secrets, AreHiddenInAListOfArgumentsAndInACommandThatDied) {
  for (const char* line : {"['vllm', 'serve', '--api-key', 'hush'] exits with return code = -9",
                           "run.sh: line 2: 42 Segmentation fault      (core dumped) sshpass -p hush ssh n2",
                           "run.sh: line 2: 42 Killed                  A_B=1 curl -u me:hush"})
    EXPECT_THAT(hide_secrets(line), Not(HasSubstr("hush"))) << line;
}

}  // namespace
}  // namespace commroof::test
