#include "gpu/on_gpu.hpp"

namespace commroof::test {
namespace {

TEST_F(OnGpu, TheSelfTestPassesAndHidesTheHostAndItsGpus) {
  const Outcome outcome = commroof("selftest --quick -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  const Result result = result_in("out");
  EXPECT_GE(std::ranges::count(result.self_tests, SelfTest::Status::passed, &SelfTest::status), 7);
  EXPECT_EQ(shell(fmt::format("grep -rwl -e \"$(hostname)\" -e {} out", inventory().gpus.at(0).uuid)).out,
            "");
}

}  // namespace
}  // namespace commroof::test
