// These tests evaluate lists of settings against a simulated NCCL.

#include "tuning/list_evaluation.hpp"

#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/simulated_nccl.hpp"

namespace commroof::test {
namespace {

using tuning::TuneResult;

Strings effects_in(const TuneResult& tuned) {
  Strings effects;
  for (const TriedSetting& tried : tuned.record.tried) effects.emplace_back(name_of(tried.effect));
  return effects;
}

TEST(TryList, EachSettingGetsItsOwnVerdict) {
  SimulatedNccl nccl(1);
  nccl.effect = [](const tuning::ProcessConfig& /*config*/, Bytes bytes, const Choice& choice) {
    return bytes >= kMiB && choice.protocol == "LL" ? 2 : 1;
  };
  nccl.fault = [](const tuning::ProcessConfig& config, const Choice& /*choice*/) {
    return setting_in(config, "NCCL_ALGO") == "NVLS"
               ? std::optional(tuning::CandidateFailure{CandidateStatus::refused, "no algorithm"})
               : std::nullopt;
  };
  const TuneResult tuned = tuning::evaluate_settings_list(nccl, simulated_target(),
                                                          {{"NCCL_PROTO", "LL"},
                                                           {"NCCL_P2P_LEVEL", "SYS"},
                                                           {"NCCL_TYPO", "1"},
                                                           {"CUDA_DEVICE_MAX_CONNECTIONS", "1"},
                                                           {"NCCL_IB_HCA", "mlx5"},
                                                           {"NCCL_ALGO", "NVLS"},
                                                           {"HF_TOKEN", "hunter2"}});
  EXPECT_THAT(effects_in(tuned), ElementsAre("changed", "unchanged", "unread", "outside_nccl",
                                             "not_judgeable", "failed", "not_applied"));
  EXPECT_TRUE(tuned.record.tried[0].speedup->is_loss());
  EXPECT_TRUE(tuned.record.speedup.value().is_loss());
  EXPECT_THAT(summary_of_tuning(tuned),
              AllOf(HasSubstr("slower."), ::testing::ContainsRegex("RING LL on 4 channels .* RING SIMPLE")));
  EXPECT_THAT(result_to_json(result_of_tuning(tuned)), Not(HasSubstr("hunter2")));
}

TEST(TryList, ASettingThatNeedsAnotherIsJudgedWithIt) {
  SimulatedNccl nccl(1);
  nccl.effect = [](const tuning::ProcessConfig& config, auto&&...) {
    return setting_in(config, "NCCL_ALGO") ? 0.5 : 1;
  };
  nccl.fault = [](const tuning::ProcessConfig& config,
                  const Choice& /*choice*/) -> std::optional<tuning::CandidateFailure> {
    if (setting_in(config, "NCCL_ALGO") && !setting_in(config, "NCCL_NVLS_ENABLE"))
      return {{CandidateStatus::refused, "no algorithm"}};
    return std::nullopt;
  };
  tuning::TuneTarget target = simulated_target();
  target.assumed = {tuning::Condition::same_collectives};
  const TuneResult tuned =
      tuning::evaluate_settings_list(nccl, target, {{"NCCL_ALGO", "NVLS"}, {"NCCL_NVLS_ENABLE", "1"}});
  EXPECT_THAT(effects_in(tuned), ElementsAre("changed", "unchanged"));
  EXPECT_TRUE(tuned.record.speedup.value().is_gain());
}

TEST(TryList, ALoneSettingThatGivesWrongSumsHasFailed) {
  SimulatedNccl nccl(1);
  nccl.fault = [&](const tuning::ProcessConfig& config,
                   const Choice& /*choice*/) -> std::optional<tuning::CandidateFailure> {
    if (config.environment.empty() || !nccl.stage().starts_with("timing")) return std::nullopt;
    return {{CandidateStatus::wrong_results, "a wrong sum."}};
  };
  const TuneResult tuned = tuning::evaluate_settings_list(nccl, simulated_target(), {{"NCCL_PROTO", "LL"}});
  EXPECT_THAT(effects_in(tuned), ElementsAre("failed"));
  EXPECT_TRUE(tuned.has_wrong_results);
}

TEST(TryList, WhatIsUnsafeIsNeverRun) {
  SimulatedNccl nccl(1);
  nccl.allows_ll128 = false;
  nccl.fault = [](const tuning::ProcessConfig& config, const Choice& /*choice*/) {
    EXPECT_THAT(config.environment, IsEmpty());
    return std::nullopt;
  };
  tuning::TuneTarget target = simulated_target();
  target.medium = Medium::shared_gpu;
  EXPECT_THAT(effects_in(tuning::evaluate_settings_list(nccl, target,
                                                        {{"NCCL_PROTO", "ll128,simple"},
                                                         {"NCCL_PROTO", "^LL"},
                                                         {"CUDA_DEVICE_MAX_CONNECTIONS", "1"},
                                                         {"NCCL_MIN_NCHANNELS", "64"}})),
              ElementsAre("not_applied", "not_applied", "not_judgeable", "not_judgeable"));
}

}  // namespace
}  // namespace commroof::test
