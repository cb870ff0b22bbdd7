// These tests tune settings that are safe only under a condition, against a simulated NCCL.

#include "result/result_json.hpp"
#include "support/process.hpp"
#include "support/simulated_nccl.hpp"
#include "tuning/list_evaluation.hpp"

namespace commroof::test {
namespace {

class ConditionalSettings : public InFolder {
 protected:
  static constexpr const char* kMixing = "NCCL_GRAPH_MIXING_SUPPORT";

  ConditionalSettings() {
    target.assumed.clear();
    target.budget = Seconds(400);
    nccl.drift = 0;
    nccl.effect = [](const tuning::ProcessConfig& config, Bytes /*bytes*/, const Choice& /*choice*/) {
      return (setting_in(config, kMixing) ? 1 / 1.5 : 1) *
             (setting_in(config, "NCCL_P2P_LEVEL") == "SYS" ? 0.5 : 1) *
             (setting_in(config, "NCCL_NTHREADS") == "256" ? 1 / 1.2 : 1);
    };
  }

  std::string nccl_variables_after_sourcing(const tuning::TuneResult& tuned) {
    write("nccl.env", tuning::render_environment(tuned.environment, tuned.record.conditional));
    return shell("env -i sh -c '. ./nccl.env; env' | grep ^NCCL | sort | xargs").out;
  }

  SimulatedNccl nccl{1};
  tuning::TuneTarget target = simulated_target();
};

TEST_F(ConditionalSettings, AreNeitherSourcedNorCountedButReportedApart) {
  target.has_nvlink = false;
  const tuning::TuneResult tuned = nccl.tune(target);
  EXPECT_EQ(nccl_variables_after_sourcing(tuned), "NCCL_NTHREADS=256\n");
  EXPECT_THAT(read("nccl.env"), HasSubstr("# export NCCL_GRAPH_MIXING_SUPPORT=0"));
  const TuneRecord record = result_from_json(result_to_json(result_of_tuning(tuned))).tune.value();
  EXPECT_NEAR(record.speedup.value().factor, 1.2, 0.04);
  ASSERT_EQ(record.conditional.size(), 2U);
  EXPECT_NEAR(record.conditional[0].speedup.value().factor, 1.5, 0.05);
  EXPECT_THAT(record.conditional[1].settings, ElementsAre("NCCL_P2P_LEVEL=SYS"));
  EXPECT_NEAR(record.conditional[1].speedup.value().factor, 2, 0.06);
  EXPECT_THAT(summary_of_tuning(tuned),
              AllOf(HasSubstr("--assume no-graph-mixing"), HasSubstr("--assume reliable-pcie")));
}

TEST_F(ConditionalSettings, CountOnceTheUserStatesTheirOwnCondition) {
  target.has_nvlink = false;
  target.assumed = {tuning::Condition::no_graph_mixing};
  const tuning::TuneResult tuned = nccl.tune(target);
  EXPECT_EQ(nccl_variables_after_sourcing(tuned), "NCCL_GRAPH_MIXING_SUPPORT=0 NCCL_NTHREADS=256\n");
  EXPECT_NEAR(tuned.record.speedup.value().factor, 1.8, 0.06);
  EXPECT_EQ(tuned.record.conditional.size(), 1U);
}

TEST_F(ConditionalSettings, OfAListAreLeftOutOfItsGain) {
  const tuning::TuneResult tuned =
      tuning::evaluate_settings_list(nccl, target, {{kMixing, "0"}, {"NCCL_NTHREADS", "256"}});
  EXPECT_NEAR(tuned.record.speedup.value().factor, 1.2, 0.04);
  EXPECT_NEAR(tuned.record.conditional.at(0).speedup.value().factor, 1.5, 0.05);

  const tuning::TuneResult alone = tuning::evaluate_settings_list(nccl, target, {{kMixing, "0"}});
  EXPECT_FALSE(alone.record.speedup.has_value());
  EXPECT_TRUE(alone.record.conditional.at(0).speedup.value().is_gain());
  EXPECT_THAT(summary_of_tuning(alone),
              AllOf(Not(HasSubstr("faster")), HasSubstr("--assume no-graph-mixing")));
}

TEST(TuneConditions, DependOnTheValue) {
  for (const Variable& safe : std::vector<Variable>{{"NCCL_GRAPH_MIXING_SUPPORT", "1"},
                                                    {"NCCL_P2P_LEVEL", "nvl"},
                                                    {"NCCL_ALGO", "Tree,Ring"},
                                                    {"NCCL_ALGO", "^NVLS"},
                                                    {"NCCL_ALGO", "allreduce:tree"},
                                                    {"NCCL_MIN_CTAS", "16"}})
    EXPECT_FALSE(tuning::needs_unstated_condition(safe, {})) << safe.name << "=" << safe.value;
  for (const Variable& risky : std::vector<Variable>{{"NCCL_GRAPH_MIXING_SUPPORT", "0x0"},
                                                     {"NCCL_P2P_LEVEL", "5"},
                                                     {"NCCL_ALGO", "Tree"},
                                                     {"NCCL_ALGO", "^ring"},
                                                     {"NCCL_GRAPH_STREAM_ORDERING", "0"},
                                                     {"NCCL_GDR_FLUSH_DISABLE", "1"},
                                                     {"NCCL_NET_GDR_LEVEL", "SYS"},
                                                     {"NCCL_LEGACY_CUDA_REGISTER", "1"}})
    EXPECT_TRUE(tuning::needs_unstated_condition(risky, {})) << risky.name << "=" << risky.value;
}

}  // namespace
}  // namespace commroof::test
