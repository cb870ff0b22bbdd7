// Judging a list of settings, against a simulated NCCL.

#include "tuning/try_list.hpp"

#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/simulated_lab.hpp"

namespace commroof::test {
namespace {

using Fate = TuneCandidate::Fate;
using tuning::Tuned;

Strings verdicts_on(const Tuned& tuned) {
  Strings verdicts;
  for (const TriedSetting& tried : tuned.record.tried) verdicts.emplace_back(name_of(tried.verdict));
  return verdicts;
}

TEST(TryList, EachSettingGetsItsOwnVerdict) {
  SimulatedLab lab(1);
  lab.effect = [](const tuning::Setup& /*setup*/, Bytes bytes, const Choice& choice) {
    return bytes >= kMiB && choice.protocol == "LL" ? 2 : 1;
  };
  lab.fault = [](const tuning::Setup& setup, const Choice& /*choice*/) {
    return setting_in(setup, "NCCL_ALGO") == "NVLS"
               ? std::optional(tuning::Rejection{Fate::refused, "no algorithm"})
               : std::nullopt;
  };
  const Tuned tuned = tuning::try_list(lab, simulated_goal(),
                                       {{"NCCL_PROTO", "LL"},
                                        {"NCCL_P2P_LEVEL", "SYS"},
                                        {"NCCL_TYPO", "1"},
                                        {"CUDA_DEVICE_MAX_CONNECTIONS", "1"},
                                        {"NCCL_IB_HCA", "mlx5"},
                                        {"NCCL_ALGO", "NVLS"},
                                        {"HF_TOKEN", "hunter2"}});
  EXPECT_THAT(verdicts_on(tuned), ElementsAre("changed", "unchanged", "unread", "outside_nccl",
                                              "not_judgeable", "failed", "not_applied"));
  EXPECT_TRUE(tuned.record.tried[0].speedup->is_loss());
  EXPECT_THAT(summary_of_tuning(tuned), AllOf(HasSubstr("The list does harm"),
                                              HasSubstr("RING LL on 4 channels in place of RING SIMPLE")));
  EXPECT_THAT(result_to_json(result_of_tuning(tuned)), Not(HasSubstr("hunter2")));
}

TEST(TryList, ASettingThatNeedsAnotherIsJudgedWithIt) {
  SimulatedLab lab(1);
  lab.effect = [](const tuning::Setup& setup, auto&&...) { return setting_in(setup, "NCCL_ALGO") ? 0.5 : 1; };
  lab.fault = [](const tuning::Setup& setup, const Choice& /*choice*/) -> std::optional<tuning::Rejection> {
    if (setting_in(setup, "NCCL_ALGO") && !setting_in(setup, "NCCL_NVLS_ENABLE"))
      return {{Fate::refused, "no algorithm"}};
    return std::nullopt;
  };
  tuning::Goal goal = simulated_goal();
  goal.assumed = {tuning::Condition::same_collectives};
  const Tuned tuned = tuning::try_list(lab, goal, {{"NCCL_ALGO", "NVLS"}, {"NCCL_NVLS_ENABLE", "1"}});
  EXPECT_THAT(verdicts_on(tuned), ElementsAre("changed", "unchanged"));
  EXPECT_TRUE(tuned.record.speedup.value().is_gain());
}

TEST(TryList, ALoneSettingThatGivesWrongSumsHasFailed) {
  SimulatedLab lab(1);
  lab.fault = [&](const tuning::Setup& setup, const Choice& /*choice*/) -> std::optional<tuning::Rejection> {
    if (setup.environment.empty() || !lab.stage().starts_with("timing")) return std::nullopt;
    return {{Fate::wrong_results, "a wrong sum."}};
  };
  const Tuned tuned = tuning::try_list(lab, simulated_goal(), {{"NCCL_PROTO", "LL"}});
  EXPECT_THAT(verdicts_on(tuned), ElementsAre("failed"));
  EXPECT_TRUE(tuned.has_wrong_results);
}

TEST(TryList, WhatIsUnsafeIsNeverRun) {
  SimulatedLab lab(1);
  lab.allows_ll128 = false;
  lab.fault = [](const tuning::Setup& setup, const Choice& /*choice*/) {
    EXPECT_THAT(setup.environment, IsEmpty());
    return std::nullopt;
  };
  tuning::Goal goal = simulated_goal();
  goal.medium = Medium::shared_gpu;
  EXPECT_THAT(verdicts_on(tuning::try_list(lab, goal,
                                           {{"NCCL_PROTO", "ll128,simple"},
                                            {"NCCL_PROTO", "^LL"},
                                            {"CUDA_DEVICE_MAX_CONNECTIONS", "1"},
                                            {"NCCL_MIN_NCHANNELS", "64"}})),
              ElementsAre("not_applied", "not_applied", "not_judgeable", "not_judgeable"));
}

}  // namespace
}  // namespace commroof::test
