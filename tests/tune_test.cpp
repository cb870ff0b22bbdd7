// The search, against a simulated NCCL.

#include "analysis/finding.hpp"
#include "core/result_json.hpp"
#include "readers/settings_list.hpp"
#include "report/report.hpp"
#include "support/process.hpp"
#include "support/simulated_lab.hpp"
#include "tuning/tokens.hpp"
#include "tuning/try_list.hpp"

namespace commroof::test {
namespace {

using Fate = TuneCandidate::Fate;
using StepOutcome = TuneStep::Outcome;
using tuning::Tuned;

constexpr const char* kNoMixing = "NCCL_GRAPH_MIXING_SUPPORT";

Strings names_in(const Tuned& tuned) {
  Strings names;
  for (const auto& setting : tuned.environment) names.push_back(setting.variable.name);
  return names;
}

Result result_of_tuning(const Tuned& tuned) {
  return {.created_by = "commroof", .failures = tuned.failures, .runs = tuned.runs, .tune = tuned.record};
}

std::string summary_of_tuning(const Tuned& tuned) {
  const Result result = result_of_tuning(tuned);
  return unwrapped(report::render_terminal(report::build_summary(result, analysis::diagnose(result)), {}));
}

const TuneCandidate& candidate_named(const Tuned& tuned, std::string_view name) {
  const auto& all = tuned.record.candidates;
  return all.at(static_cast<std::size_t>(std::ranges::find(all, name, &TuneCandidate::name) - all.begin()));
}

bool recommends_a_change(const Tuned& tuned) {
  return std::ranges::find(tuned.record.steps, StepOutcome::confirmed, &TuneStep::outcome) !=
         tuned.record.steps.end();
}

/// 1.5 from one variable, 1.25 from a tree on 8 channels from 1 MiB up, and 2 from symmetric windows.
double three_gains(const tuning::Setup& setup, Bytes bytes, const Choice& choice) {
  const double of_environment = setting_in(setup, kNoMixing) ? 1 / 1.5 : 1;
  if (setup.registration == Registration::symmetric) return of_environment / 2;
  if (bytes >= kMiB && choice == Choice{"TREE", "LL128", 8}) return of_environment / 1.25;
  return of_environment * (choice.algorithm == "TREE" ? 1.1 : 1);
}

TEST(Tune, WhereNothingMattersItRecommendsAChangeInAtMostOneSearchOfTwenty) {
  int changes = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    SimulatedLab lab(seed);
    lab.drift = seed % 2 == 0 ? 0.03 : 0.08;
    tuning::Goal goal = simulated_goal();
    goal.setup.launch = seed % 3 == 0 ? Launch::eager : Launch::graph;
    const Tuned tuned = lab.tune(goal);
    const bool recommends = recommends_a_change(tuned);
    changes += recommends ? 1 : 0;
    ASSERT_LT(lab.elapsed().count(), 1.05 * goal.budget.count());
    ASSERT_TRUE(recommends || (tuned.environment.empty() && tuned.rule_file.empty()));
  }
  RecordProperty("changes", changes);
  EXPECT_LE(changes, 25);
}

TEST(Tune, ItFindsEachKindOfGainAndReportsItWithoutBias) {
  int found = 0;
  double product = 1;
  for (unsigned seed = 0; seed < 40; ++seed) {
    SimulatedLab lab(seed);
    lab.effect = three_gains;
    const Tuned tuned = lab.tune(simulated_goal());
    ASSERT_LT(lab.elapsed().count(), 1.05 * 180);
    const auto& steps = tuned.record.steps;
    if (!std::ranges::all_of(steps,
                             [](const TuneStep& step) { return step.outcome == StepOutcome::confirmed; }))
      continue;
    if (names_in(tuned) != Strings{kNoMixing, kPluginVariable, kRulesVariable}) continue;
    ++found;
    product *= steps[0].speedup->factor / 1.5;
    for (const TuneRule& rule : tuned.record.rules) {
      if (rule.to_bytes >= kMiB) {
        EXPECT_EQ(pinned(rule.algorithm, rule.protocol, rule.channels),
                  pinned(Algorithm::tree, Protocol::ll128, 8));
      }
    }
  }
  RecordProperty("found", found);
  EXPECT_GE(found, 34);
  EXPECT_NEAR(std::pow(product, 1.0 / found), 1, 0.02);
}

TEST(Tune, GainsThatOnlyTheSearchSawAreSeldomConfirmed) {
  int changes = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    SimulatedLab lab(seed);
    lab.effect = [&](const auto&... configuration) {
      return lab.stage().starts_with("searching") ? three_gains(configuration...) : 1.0;
    };
    const Tuned tuned = lab.tune(simulated_goal());
    changes += recommends_a_change(tuned) ? 1 : 0;
    if (recommends_a_change(tuned) || seed >= 10) continue;
    EXPECT_THAT(summary_of_tuning(tuned),
                AllOf(HasSubstr("Keep the defaults"), HasSubstr("won the search, but not the second")));
  }
  RecordProperty("changes", changes);
  EXPECT_LE(changes, 25);
}

TEST(Tune, CandidatesThatHangOrGiveWrongResultsAreRecordedAndTheSearchGoesOn) {
  SimulatedLab lab(1);
  lab.effect = [](const tuning::Setup& setup, Bytes bytes, const Choice& choice) {
    return choice.protocol == "LL" && choice.algorithm == "TREE" ? 0.1 : three_gains(setup, bytes, choice);
  };
  lab.fault = [](const tuning::Setup& setup, const Choice& choice) -> std::optional<tuning::Failure> {
    if (setting_in(setup, "NCCL_NTHREADS") == "128") return {{Fate::failed, "rank 2 hung."}};
    if (choice.algorithm == "TREE" && choice.protocol == "LL") return {{Fate::wrong_results, "a wrong sum."}};
    return std::nullopt;
  };
  const Tuned tuned = lab.tune(simulated_goal());
  EXPECT_EQ(candidate_named(tuned, "NCCL_NTHREADS=128").fate, Fate::failed);
  EXPECT_EQ(candidate_named(tuned, "all_reduce: tree ll").fate, Fate::wrong_results);
  EXPECT_EQ(tuned.record.rules.at(0).protocol, Protocol::ll128);
  EXPECT_THAT(tuned.failures, IsEmpty());
  EXPECT_THAT(summary_of_tuning(tuned), HasSubstr("Avoid NCCL_NTHREADS=128, which failed. rank 2 hung."));
}

TEST(Tune, Ll128IsNeverChosenWhereNcclDoesNotAllowIt) {
  SimulatedLab lab(1);
  lab.effect = three_gains;
  lab.allows_ll128 = false;
  const Tuned tuned = lab.tune(simulated_goal());
  EXPECT_THAT(tuned.record.rules, IsEmpty());
  EXPECT_EQ(candidate_named(tuned, "all_reduce: tree ll128").fate, Fate::refused);
}

TEST(Tune, RulesThatNcclsLogDoesNotShowAreWithdrawn) {
  SimulatedLab lab(1);
  lab.effect = three_gains;
  lab.follows_rule_file = false;
  const Tuned tuned = lab.tune(simulated_goal());
  EXPECT_EQ(tuned.record.rules_took_effect, false);
  EXPECT_EQ(tuned.rule_file, "");
  EXPECT_THAT(names_in(tuned), ElementsAre(kNoMixing));
  EXPECT_THAT(tuned.failures, ElementsAre(HasSubstr("did not take effect")));
}

TEST(Tune, AnotherTunerIsNotReplaced) {
  SimulatedLab lab(1);
  lab.effect = three_gains;
  lab.has_other_tuner = true;
  EXPECT_THAT(lab.tune(simulated_goal()).record.steps.at(1).remark, HasSubstr("Another tuner"));
}

TEST(Tune, DefaultsThatFailEndIt) {
  SimulatedLab lab(1);
  lab.fault = [](auto&&...) { return tuning::Failure{Fate::wrong_results, "a wrong sum."}; };
  EXPECT_THAT([&] { lab.tune(simulated_goal()); },
              testing::ThrowsMessage<Error>("with NCCL's defaults, a wrong sum."));
}

TEST(Tune, AShortBudgetOrSlowProcessesStillFindTheLikeliestGain) {
  for (const auto& [budget, start_up] : {std::pair{30, 2.7}, {90, 2.7}, {300, 15.0}}) {
    SimulatedLab lab(1);
    lab.effect = three_gains;
    lab.drift = 0;
    lab.start_up = Seconds(start_up);
    tuning::Goal goal = simulated_goal();
    goal.budget = Seconds(budget);
    EXPECT_EQ(lab.tune(goal).record.steps.at(0).outcome, StepOutcome::confirmed) << budget;
  }
}

TEST(Tune, AControlThatFailsOnceIsRecordedButAWrongSumEndsItInAnyStage) {
  const auto failing_once = [](const std::string& stage, Fate kind) {
    SimulatedLab lab(1);
    lab.effect = three_gains;
    bool has_failed = false;
    lab.fault = [&](const tuning::Setup& setup, const Choice& choice) -> std::optional<tuning::Failure> {
      const bool is_control =
          choice == Choice{"RING", "LL", 2} && (setup.environment.empty() || contains(stage, "rules"));
      if (!lab.stage().starts_with(stage) || !is_control || std::exchange(has_failed, true))
        return std::nullopt;
      return {{kind, "a fault."}};
    };
    return lab.tune(simulated_goal()).record.steps.at(0);
  };
  const TuneStep step = failing_once("searching: environment", Fate::failed);
  EXPECT_EQ(step.outcome, StepOutcome::confirmed);
  EXPECT_EQ(step.remark, "The control failed once: a fault.");
  for (const char* stage : {"searching: environment", "searching: rules", "confirming"})
    EXPECT_THROW(failing_once(stage, Fate::wrong_results), Error) << stage;
}

TEST(Tune, TheApplicationsGainIsItsOwn) {
  SimulatedLab with_rules(1);
  with_rules.drift = 0;
  with_rules.effect = [](const tuning::Setup& setup, Bytes /*bytes*/, const Choice& choice) {
    return (setup.registration == Registration::symmetric ? 1 / 1.2 : 1) *
           (choice.algorithm == "TREE" ? 1 / 1.3 : 1);
  };
  EXPECT_NEAR(with_rules.tune(simulated_goal()).record.steps.at(2).speedup.value().factor, 1.2, 0.05);

  SimulatedLab misled(1);
  misled.drift = 0;
  misled.effect = [&](const tuning::Setup& setup, Bytes bytes, const Choice& choice) {
    return (misled.stage().starts_with("searching") ? three_gains(setup, bytes, choice) : 1) *
           (setting_in(setup, "NCCL_BUFFSIZE") ? 0.75 : 1);
  };
  EXPECT_EQ(misled.tune(simulated_goal()).record.steps.at(2).outcome, StepOutcome::unconfirmed);
}

TEST(Tune, RulesCountNodesAsNcclDoesInARack) {
  SimulatedLab lab(1);
  lab.effect = three_gains;
  tuning::Goal goal = simulated_goal();
  goal.nodes = 2;
  EXPECT_EQ(lab.tune(goal).record.rules_took_effect, true);
}

TEST(TuneRules, CoverTheSizesBetweenNeighboursAndNoneBeyond) {
  const Pin tree = pinned(Algorithm::tree, Protocol::ll, 2);
  std::vector<Trial> sizes;
  for (const Bytes bytes : {100U, 200U, 400U, 800U, 8000U}) sizes.push_back({Collective::all_reduce, bytes});
  std::vector<Bytes> bounds;
  for (const TuneRule& rule : tuning::rules_of(sizes, {tree, tree, {}, tree, tree}))
    bounds.insert(bounds.end(), {rule.from_bytes, rule.to_bytes});
  EXPECT_THAT(bounds, ElementsAre(100, 282, 566, 1131, 5657, 8000));
}

TEST(TuneTokens, TheSavedTimeComesOffTheObservedToken) {
  const Tuned tuned{.record = {.by_size = {{Collective::all_reduce, 16 * kKiB, {2, 1.9, 2.1}}}},
                    .runs = {{.medium = Medium::gpus, .points = {{.bytes = 16 * kKiB, .time_us = 25}}}}};
  const auto gains = tuning::token_gains(tuned, {.layers = 80, .hidden = 8192}, 4, {{1, 100}, {1, 300}});
  EXPECT_NEAR(gains.at(0).ceiling_after_tok_s, 500, 1e-6);
  EXPECT_NEAR(gains.at(0).expected_tok_s.value(), 125, 1e-6);
  EXPECT_EQ(gains.at(1).expected_tok_s, std::nullopt);
}

class TuneOutput : public InFolder {};

TEST_F(TuneOutput, ASavedResultIsReportedAgainAndItsEnvironmentCanBeSourced) {
  SimulatedLab lab(1);
  lab.effect = three_gains;
  const Tuned tuned = lab.tune(simulated_goal());
  write("result.json", result_to_json(result_of_tuning(tuned)));
  write("nccl.env", tuning::render_environment(tuned.environment));
  const Outcome outcome = shell("commroof report result.json -o out");
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(unwrapped(outcome.out),
              AllOf(HasSubstr("With no change to the application, NCCL is 1."),
                    HasSubstr("no eager call on it may start"),
                    HasSubstr("takes more SMs at 3 of 6 sizes, up to 8 in place of 4"),
                    HasSubstr("application: Register the buffers as symmetric windows")));
  EXPECT_THAT(read("out/charts/all_reduce-gain.svg"), HasSubstr("and rules"));
  EXPECT_THAT(read("nccl.env"), HasSubstr("Some rules take more SMs"));
  EXPECT_EQ(shell(". ./nccl.env; printenv NCCL_GRAPH_MIXING_SUPPORT NCCL_TUNER_CONFIG_FILE").out,
            "0\n/it's/rules.txt\n");
}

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
               ? std::optional(tuning::Failure{Fate::refused, "no algorithm"})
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
  lab.fault = [](const tuning::Setup& setup, const Choice& /*choice*/) -> std::optional<tuning::Failure> {
    if (setting_in(setup, "NCCL_ALGO") && !setting_in(setup, "NCCL_NVLS_ENABLE"))
      return {{Fate::refused, "no algorithm"}};
    return std::nullopt;
  };
  const Tuned tuned =
      tuning::try_list(lab, simulated_goal(), {{"NCCL_ALGO", "NVLS"}, {"NCCL_NVLS_ENABLE", "1"}});
  EXPECT_THAT(verdicts_on(tuned), ElementsAre("changed", "unchanged"));
  EXPECT_TRUE(tuned.record.speedup.value().is_gain());
}

TEST(TryList, ALoneSettingThatGivesWrongSumsHasFailed) {
  SimulatedLab lab(1);
  lab.fault = [&](const tuning::Setup& setup, const Choice& /*choice*/) -> std::optional<tuning::Failure> {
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

TEST(TryList, AListIsReadAsPeoplePassItAround) {
  for (const char* text :
       {"A=1\nB_2=x,y\n",
        "\xef\xbb\xbf# theirs\r\nexport A=0\r\nexport A=\"1\"  # it's best\r\nexport B_2='x,y'",
        "A=1 \\\n  B_2=x,y vllm serve --tp=8\n",
        "mpirun -x A=1 -x \"B_2=x,y\" ./app",
        "environment:\n  - A=1\n  - B_2=x,y\n",
        "env:\n  A: 1\n  B_2: \"x,y\"\n",
        "{\n \"A\": \"1\",\n \"B_2\": \"x,y\"\n}\n",
        "ENV A=1\nENV B_2=x,y\n",
        "import os\nos.environ[\"A\"] = \"1\"\nos.environ['B_2']='x,y'\n",
        "```sh\nA=1; B_2=x,y\n```\n",
        R"(environment: ["A=1", "B_2=x,y"])",
        "environment: [A=1, B_2=x,y]",
        "srun --export=ALL,A=1,B_2=x,y app",
        "srun --export=A=1,B_2=x,y",
        "FROM x\nENV A=1\\\n B_2=x,y",
        "ENV A 1\nENV B_2 x,y",
        "A=1, B_2=x,y",
        "docker run \\\n -it -eA=1 \\\n -e B_2=x,y \\\n image",
        "mpirun -genv A 1 -genv B_2 x,y app",
        "A: 1\nB_2: x,y",
        R"({"A": 1, "B_2": "x,y"})",
        "env:\n- name: A\n  value: \"1\"\n- name: B_2\n  value: x,y\n",
        "A=1 B_2=x,y vllm serve --api-key c2VjcmV0S2V5MTIzNA== --seed MFRGG==="}) {
    Strings found;
    for (const Variable& variable : readers::read_settings_list("list", readers::bytes_of(text)))
      found.push_back(variable.name + "=" + variable.value);
    EXPECT_THAT(found, ElementsAre("A=1", "B_2=x,y")) << text;
  }
}

TEST(SettingsList, ASemicolonEndsAValueButInNcclsListsByCollective) {
  const auto list =
      readers::read_settings_list("list", readers::bytes_of("NCCL_ALGO=ring;allreduce:tree;NCCL_PROTO=LL"));
  ASSERT_EQ(list.size(), 2U);
  EXPECT_EQ(list[0].value, "ring;allreduce:tree");
}

INSTANTIATE_TEST_SUITE_P(
    Tune, Refuses,
    ::testing::Values(
        Refusal{"Prose", "printf 'A=1\\nset it to 4\\n' >list; commroof tune --try list", 2,
                "list:2: this line sets no variable"},
        Refusal{"ShellValue", "echo 'NCCL_A=$((1 << 24))' >list; commroof tune --try list", 2,
                "list:1: the value of NCCL_A needs a shell"},
        Refusal{"NameWithoutValue", "echo 'mpirun -x A=1 -x NCCL_ALGO app' >list; commroof tune --try list",
                2, "list:1: NCCL_ALGO gets no value"},
        Refusal{"LoneName", "echo '- name: A' >list; commroof tune --try list", 2,
                "list:1: no line with a value"},
        Refusal{"EarlierRules", "NCCL_TUNER_PLUGIN=/x/libnccl-tuner-commroof.so commroof tune", 2,
                "an earlier search"},
        Refusal{"EmptyList", "echo '# none' >list; commroof tune --try list", 2, "there is no setting"},
        Refusal{"ShortBudget", "commroof tune --budget 5", 2, "from 30s to 24h"},
        Refusal{"Alltoall", "commroof tune --collective alltoall", 2, "a tuner has no say"},
        Refusal{"ModelAndSizes", "commroof tune --model qwen3-8b --sizes 1K", 2, "a model sets"},
        Refusal{"ManySizes", "commroof tune --sizes 1K-1G --collective all_reduce,all_gather", 2,
                "at most 40 sizes"},
        Refusal{"Mpi", "commroof tune --backend mpi", 2, "tune is for NCCL"}),
    [](const auto& info) { return std::string(info.param.name); });

}  // namespace
}  // namespace commroof::test
