// These tests run the search against a simulated NCCL.

#include "result/result_json.hpp"
#include "support/simulated_nccl.hpp"
#include "support/snapshot.hpp"
#include "tuning/token_gains.hpp"

namespace commroof::test {
namespace {

using tuning::TuneResult;

constexpr const char* kNoMixing = "NCCL_GRAPH_MIXING_SUPPORT";

Strings names_in(const TuneResult& tuned) {
  Strings names;
  for (const auto& setting : tuned.environment) names.push_back(setting.variable.name);
  return names;
}

const TuneCandidate& candidate_named(const TuneResult& tuned, std::string_view name) {
  const auto& all = tuned.record.candidates;
  return all.at(static_cast<std::size_t>(std::ranges::find(all, name, &TuneCandidate::name) - all.begin()));
}

bool recommends_a_change(const TuneResult& tuned) {
  return std::ranges::find(tuned.record.steps, StepStatus::confirmed, &TuneStep::status) !=
         tuned.record.steps.end();
}

/// The speedups are 1.5 from one variable, 1.25 from a tree on 8 channels from 1 MiB up, and 2 from symmetric
/// windows.
double three_gains(const tuning::ProcessConfig& config, Bytes bytes, const Choice& choice) {
  const double of_environment = setting_in(config, kNoMixing) ? 1 / 1.5 : 1;
  if (config.registration == Registration::symmetric) return of_environment / 2;
  if (bytes >= kMiB && choice == Choice{"TREE", "LL128", 8}) return of_environment / 1.25;
  return of_environment * (choice.algorithm == "TREE" ? 1.1 : 1);
}

TEST(Tune, WhereNothingMattersItRecommendsAChangeInAtMostOneSearchOfTwenty) {
  int changes = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    SimulatedNccl nccl(seed);
    nccl.drift = seed % 2 == 0 ? 0.03 : 0.08;
    tuning::TuneTarget target = simulated_target();
    target.config.launch = seed % 3 == 0 ? Launch::eager : Launch::graph;
    const TuneResult tuned = nccl.tune(target);
    const bool recommends = recommends_a_change(tuned);
    changes += recommends ? 1 : 0;
    ASSERT_LT(nccl.elapsed().count(), 1.05 * target.budget.count());
    ASSERT_TRUE(recommends || (tuned.environment.empty() && tuned.rule_file.empty()));
  }
  RecordProperty("changes", changes);
  EXPECT_LE(changes, 25);
}

TEST(Tune, ItFindsEachKindOfGainAndReportsItWithoutBias) {
  int found = 0;
  double product = 1;
  for (unsigned seed = 0; seed < 40; ++seed) {
    SimulatedNccl nccl(seed);
    nccl.effect = three_gains;
    const TuneResult tuned = nccl.tune(simulated_target());
    ASSERT_LT(nccl.elapsed().count(), 1.05 * 180);
    const auto& steps = tuned.record.steps;
    if (!std::ranges::all_of(steps,
                             [](const TuneStep& step) { return step.status == StepStatus::confirmed; }))
      continue;
    if (names_in(tuned) != Strings{kNoMixing, kPluginVariable, kRulesVariable}) continue;
    ++found;
    product *= steps[0].speedup->factor / 1.5;
    for (const TuneRule& rule : tuned.record.rules) {
      if (rule.to_bytes >= kMiB) {
        EXPECT_EQ(force_algorithm(rule.algorithm, rule.protocol, rule.channels),
                  force_algorithm(TunerAlgorithm::tree, Protocol::ll128, 8));
      }
    }
  }
  RecordProperty("found", found);
  EXPECT_GE(found, 34);
  EXPECT_NEAR(std::pow(product, 1.0 / found), 1, 0.02);
}

/// Up to 64 KiB, a tree gains 2%, twice the default's channels 3%, and any protocol but LL loses.
double near_ties(const tuning::ProcessConfig& /*config*/, Bytes bytes, const Choice& choice) {
  if (bytes > 64 * kKiB) return choice.algorithm == "TREE" ? 1.2 : 1;
  const double default_channels = bytes == 16 * kKiB ? 2 : 4;
  const double doublings = std::log2(choice.channels.value() / default_channels);
  return (choice.protocol == "LL" ? 1 : 1.06) * (choice.algorithm == "TREE" ? 0.98 : 1) *
         (1 - (0.03 * doublings));
}

TEST(Tune, RulesFindSmallGainsAmongNearTiesThoughPointsScatter) {
  tuning::TuneTarget target = simulated_target();
  target.stages = {TuneStage::rules};
  target.budget = Seconds(55);
  target.sizes.clear();
  for (Bytes bytes = 16 * kKiB; bytes <= 16 * kMiB; bytes *= 2)
    target.sizes.push_back({Collective::all_reduce, bytes});
  int found = 0;
  int ruled = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    SimulatedNccl nccl(seed);
    nccl.effect = near_ties;
    nccl.scatter = 0.025;
    nccl.start_up = Seconds(2.2);
    const std::vector<TuneRule> rules = nccl.tune(target).record.rules;
    ASSERT_LT(nccl.elapsed(), 1.05 * target.budget);
    for (const Bytes bytes : {16 * kKiB, 32 * kKiB, 64 * kKiB}) {
      for (const TuneRule& rule : rules) {
        if (bytes < rule.from_bytes || rule.to_bytes < bytes) continue;
        ++ruled;
        found += rule.algorithm == TunerAlgorithm::tree && rule.protocol == Protocol::ll ? 1 : 0;
      }
    }
  }
  RecordProperty("ruled", ruled);
  RecordProperty("found", found);
  EXPECT_GE(ruled, 250);
  EXPECT_GE(found, 225);
}

TEST(Tune, AnOutlierSeldomCostsALargeGainItsRule) {
  int whole = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    SimulatedNccl nccl(seed);
    nccl.effect = three_gains;
    const std::vector<TuneRule> rules = nccl.tune(simulated_target()).record.rules;
    whole +=
        std::ranges::count_if(rules, [](const TuneRule& rule) { return rule.to_bytes >= kMiB; }) == 3 ? 1 : 0;
  }
  RecordProperty("whole", whole);
  EXPECT_GE(whole, 90);
}

TEST(Tune, GainsThatOnlyTheSearchSawAreSeldomConfirmed) {
  int changes = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    SimulatedNccl nccl(seed);
    nccl.effect = [&](const auto&... configuration) {
      return nccl.stage().starts_with("searching") ? three_gains(configuration...) : 1.0;
    };
    const TuneResult tuned = nccl.tune(simulated_target());
    changes += recommends_a_change(tuned) ? 1 : 0;
    if (recommends_a_change(tuned) || seed >= 10) continue;
    EXPECT_EQ(tuned.record.steps.at(0).status, StepStatus::unconfirmed);
    EXPECT_THAT(summary_of_tuning(tuned), AllOf(HasSubstr("Keep the defaults"), HasSubstr(kNoMixing)));
  }
  RecordProperty("changes", changes);
  EXPECT_LE(changes, 25);
}

TEST(Tune, CandidatesThatHangOrGiveWrongResultsAreRecordedAndTheSearchGoesOn) {
  SimulatedNccl nccl(1);
  nccl.effect = [](const tuning::ProcessConfig& config, Bytes bytes, const Choice& choice) {
    return choice.protocol == "LL" && choice.algorithm == "TREE" ? 0.1 : three_gains(config, bytes, choice);
  };
  nccl.fault = [](const tuning::ProcessConfig& config,
                  const Choice& choice) -> std::optional<tuning::CandidateFailure> {
    if (setting_in(config, "NCCL_NTHREADS") == "128") return {{CandidateStatus::failed, "rank 2 hung."}};
    if (choice.algorithm == "TREE" && choice.protocol == "LL")
      return {{CandidateStatus::wrong_results, "a wrong sum."}};
    return std::nullopt;
  };
  const TuneResult tuned = nccl.tune(simulated_target());
  EXPECT_EQ(candidate_named(tuned, "NCCL_NTHREADS=128").status, CandidateStatus::failed);
  EXPECT_EQ(candidate_named(tuned, "all_reduce: tree ll").status, CandidateStatus::wrong_results);
  EXPECT_EQ(tuned.record.rules.at(0).protocol, Protocol::ll128);
  EXPECT_THAT(tuned.failures, IsEmpty());
  EXPECT_THAT(summary_of_tuning(tuned), AllOf(HasSubstr("NCCL_NTHREADS=128"), HasSubstr("rank 2 hung.")));
}

TEST(Tune, Ll128IsNeverChosenWhereNcclDoesNotAllowIt) {
  SimulatedNccl nccl(1);
  nccl.effect = three_gains;
  nccl.allows_ll128 = false;
  const TuneResult tuned = nccl.tune(simulated_target());
  EXPECT_THAT(tuned.record.rules, IsEmpty());
  EXPECT_EQ(candidate_named(tuned, "all_reduce: tree ll128").status, CandidateStatus::refused);
}

TEST(Tune, RulesThatNcclsLogDoesNotShowAreWithdrawn) {
  SimulatedNccl nccl(1);
  nccl.effect = three_gains;
  nccl.follows_rule_file = false;
  const TuneResult tuned = nccl.tune(simulated_target());
  EXPECT_EQ(tuned.record.rules_took_effect, false);
  EXPECT_EQ(tuned.rule_file, "");
  EXPECT_THAT(names_in(tuned), ElementsAre(kNoMixing));
  EXPECT_THAT(tuned.failures, ElementsAre(testing::Field(&Failure::message, HasSubstr("rule file"))));
}

TEST(Tune, AnotherTunerIsNotReplaced) {
  SimulatedNccl nccl(1);
  nccl.effect = three_gains;
  nccl.has_other_tuner = true;
  const TuneRecord record = nccl.tune(simulated_target()).record;
  EXPECT_EQ(record.steps.at(1).status, StepStatus::skipped);
  EXPECT_THAT(record.steps.at(1).remark, HasSubstr("tuner"));
  EXPECT_THAT(record.rules, IsEmpty());
}

TEST(Tune, DefaultsThatFailEndIt) {
  SimulatedNccl nccl(1);
  nccl.fault = [](auto&&...) {
    return tuning::CandidateFailure{CandidateStatus::wrong_results, "a wrong sum."};
  };
  EXPECT_THAT([&] { nccl.tune(simulated_target()); },
              testing::ThrowsMessage<Error>("with NCCL's defaults, a wrong sum."));
}

TEST(Tune, AShortBudgetOrSlowProcessesStillFindTheLikeliestGain) {
  for (const auto& [budget, start_up] : {std::pair{30, 2.7}, {90, 2.7}, {300, 15.0}}) {
    SimulatedNccl nccl(1);
    nccl.effect = three_gains;
    nccl.drift = 0;
    nccl.start_up = Seconds(start_up);
    tuning::TuneTarget target = simulated_target();
    target.budget = Seconds(budget);
    EXPECT_EQ(nccl.tune(target).record.steps.at(0).status, StepStatus::confirmed) << budget;
  }
}

TEST(Tune, AControlThatFailsOnceIsRecordedButAWrongSumEndsItInAnyStage) {
  const auto failing_once = [](const std::string& stage, CandidateStatus kind) {
    SimulatedNccl nccl(1);
    nccl.effect = three_gains;
    bool has_failed = false;
    nccl.fault = [&](const tuning::ProcessConfig& config,
                     const Choice& choice) -> std::optional<tuning::CandidateFailure> {
      const bool is_control =
          choice == Choice{"RING", "LL", 2} && (config.environment.empty() || contains(stage, "rules"));
      if (!contains(nccl.stage(), stage) || !is_control || std::exchange(has_failed, true))
        return std::nullopt;
      return {{kind, "a fault."}};
    };
    return nccl.tune(simulated_target()).record.steps.at(0);
  };
  const TuneStep step = failing_once("from the environment", CandidateStatus::failed);
  EXPECT_EQ(step.status, StepStatus::confirmed);
  EXPECT_THAT(step.remark, HasSubstr("a fault."));
  for (const char* stage : {"from the environment", "from the rules", "confirming"})
    EXPECT_THROW(failing_once(stage, CandidateStatus::wrong_results), Error) << stage;
}

TEST(Tune, TheApplicationsGainIsItsOwn) {
  SimulatedNccl with_rules(1);
  with_rules.drift = 0;
  with_rules.effect = [](const tuning::ProcessConfig& config, Bytes /*bytes*/, const Choice& choice) {
    return (config.registration == Registration::symmetric ? 1 / 1.2 : 1) *
           (choice.algorithm == "TREE" ? 1 / 1.3 : 1);
  };
  EXPECT_NEAR(with_rules.tune(simulated_target()).record.steps.at(2).speedup.value().factor, 1.2, 0.05);

  SimulatedNccl misled(1);
  misled.drift = 0;
  misled.effect = [&](const tuning::ProcessConfig& config, Bytes bytes, const Choice& choice) {
    return (misled.stage().starts_with("searching") ? three_gains(config, bytes, choice) : 1) *
           (setting_in(config, "NCCL_BUFFSIZE") ? 0.75 : 1);
  };
  EXPECT_EQ(misled.tune(simulated_target()).record.steps.at(2).status, StepStatus::unconfirmed);
}

TEST(Tune, RulesCountNodesAsNcclDoesInARack) {
  SimulatedNccl nccl(1);
  nccl.effect = three_gains;
  tuning::TuneTarget target = simulated_target();
  target.nodes = 2;
  EXPECT_EQ(nccl.tune(target).record.rules_took_effect, true);
}

TEST(TuneRules, CoverTheSizesBetweenNeighboursAndNoneBeyond) {
  const TunerOverride tree = force_algorithm(TunerAlgorithm::tree, Protocol::ll, 2);
  std::vector<Trial> sizes;
  for (const Bytes bytes : {100U, 200U, 400U, 800U, 8000U}) sizes.push_back({Collective::all_reduce, bytes});
  std::vector<Bytes> bounds;
  for (const TuneRule& rule : tuning::rules_of(sizes, {tree, tree, {}, tree, tree}))
    bounds.insert(bounds.end(), {rule.from_bytes, rule.to_bytes});
  EXPECT_THAT(bounds, ElementsAre(100, 282, 566, 1131, 5657, 8000));
}

TEST(TuneTokens, TheSavedTimeComesOffTheObservedToken) {
  const TuneResult tuned{.record = {.by_size = {{Collective::all_reduce, 16 * kKiB, {2, 1.9, 2.1}}}},
                         .runs = {{.medium = Medium::gpus, .points = {{.bytes = 16 * kKiB, .time_us = 25}}}}};
  const auto gains =
      tuning::token_gains(tuned, {.num_hidden_layers = 80, .hidden_size = 8192}, 4, {{1, 100}, {1, 300}});
  EXPECT_NEAR(gains.at(0).ceiling_after_tok_s, 500, 1e-6);
  EXPECT_NEAR(gains.at(0).expected_tok_s.value(), 125, 1e-6);
  EXPECT_EQ(gains.at(1).expected_tok_s, std::nullopt);
}

class TuneOutput : public InFolder {};

TEST_F(TuneOutput, ASavedResultIsReportedAgainAndItsEnvironmentCanBeSourced) {
  SimulatedNccl nccl(1);
  nccl.effect = three_gains;
  const TuneResult tuned = nccl.tune(simulated_target());
  write("result.json", result_to_json(result_of_tuning(tuned)));
  write("nccl.env", tuning::render_environment(tuned.environment));
  const Outcome outcome = shell("commroof report result.json -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(
      unwrapped(outcome.out),
      AllOf(HasSubstr(fmt::format("{:.2f} times", tuned.record.speedup.value().factor)),
            HasSubstr(tuning::caution_for({kNoMixing, "0"})),
            ::testing::ContainsRegex("SMs at 3 of 6 sizes[^.]* 8 [^.]* 4"), HasSubstr("symmetric windows")));
  EXPECT_THAT(read("out/charts/all_reduce-gain.svg"), HasSubstr("and rules"));
  EXPECT_THAT(read("nccl.env"), HasSubstr("SMs"));
  EXPECT_EQ(shell(". ./nccl.env; printenv NCCL_GRAPH_MIXING_SUPPORT NCCL_TUNER_CONFIG_FILE").out,
            "0\n/it's/rules.txt\n");
}

TEST_F(TuneOutput, OfASearchOnAGpu) {
  expect_snapshot("tune_search.txt",
                  shell("commroof report " + shell_command({in_source("tests/stored/1/tune-gpu.json")})).out);
}

TEST(TuneFiles, ExplainThemselvesInComments) {
  const Variable more_blocks{"NCCL_MIN_CTAS", "16"};
  ConditionalGain mixing = tuning::conditional_gain_of(std::vector<Variable>{{kNoMixing, "0"}});
  mixing.speedup = {1.5, 1.4, 1.6};
  const TuneRule rule{Collective::all_reduce, kKiB, kMiB, TunerAlgorithm::tree, Protocol::ll, 4};
  expect_snapshot("tune_files.txt",
                  tuning::render_environment({{more_blocks, tuning::caution_for(more_blocks)}}, {mixing}) +
                      "\n" + tuning::render_rules({rule}, 8, 1));
}

}  // namespace
}  // namespace commroof::test
