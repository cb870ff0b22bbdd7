// These tests check the files that `compare` writes for a review, and the gate on a library upgrade.

#include "comparison/arms.hpp"
#include "support/sweeps.hpp"

namespace commroof::test {
namespace {

using CompareOutput = ComparingSides;

TEST_F(CompareOutput, HasTheVerdictAndTheGateAndKeepsTheExitCode) {
  add("old", {});
  add("new", {.factor = 1.2});
  for (int time = 0; time < 2; ++time)
    EXPECT_EQ(shell("commroof compare old new --fail-over 5% -o review").code, 1);
  EXPECT_THAT(read("review/compare.md"),
              AllOf(HasSubstr("slower"), HasSubstr("Gate: failed"), Not(HasSubstr("!["))));
  EXPECT_THAT(read("review/compare.html"), HasSubstr("Gate: failed"));
  write("mine/compare.md", "my notes");
  EXPECT_EQ(shell("commroof compare old new -o mine").code, 2);
  EXPECT_EQ(read("mine/compare.md"), "my notes");
}

TEST(LibraryGate, PassesOnlyAnArmThatIsShownToBeFastEnough) {
  std::mt19937 random(1);
  Result study;
  for (const auto& [arm, factor] : {std::pair{"old", 1.0}, {"same", 1.0}, {"slow", 1.2}}) {
    for (commroof::Run& run : MadeUpSide{.factor = factor}.measure(random).runs) {
      set_label(run, {std::string(kArmLabel), arm});
      run.library.version = arm;
      study.runs.push_back(std::move(run));
    }
  }
  const auto outcome = [&](const char* baseline, const char* candidate) {
    return id_of(comparison::gate_arms(study, {{baseline, candidate}}, 0.05).at(0));
  };
  EXPECT_EQ(outcome("old", "same"), "no-regression");
  EXPECT_EQ(outcome("old", "slow"), "regression");
  EXPECT_EQ(outcome("old", "never measured"), "regression");
  EXPECT_EQ(outcome("never measured", "same"), "regression");
  const auto findings = comparison::gate_arms(study, {{"old", "same"}, {"never measured", "slow"}}, 0.05);
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(id_of(findings[1]), "regression");
}

}  // namespace
}  // namespace commroof::test
