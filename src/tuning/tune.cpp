#include "tuning/tune.hpp"

#include <algorithm>

#include "tuning/search/confirmation.hpp"
#include "tuning/search/algorithm_search.hpp"
#include "tuning/search/config_search.hpp"

namespace commroof::tuning {
namespace {

/// Shares out the budget. What one stage leaves goes to the later ones.
class Schedule {
 public:
  Schedule(const Benchmarker& benchmarker, const TuneTarget& target) : benchmarker_(benchmarker), target_(target) {}

  [[nodiscard]] bool includes(TuneStage stage) const {
    return std::ranges::find(target_.stages, stage) != target_.stages.end();
  }

  [[nodiscard]] Seconds deadline_of(TuneStage stage) const {
    constexpr std::array kShares{0.36, 0.17, 0.09};
    constexpr double kOfConfirmation = 0.38;
    double left = kOfConfirmation;
    for (const TuneStage later : kTuneStages)
      left += later >= stage && includes(later) ? kShares.at(static_cast<std::size_t>(later)) : 0;
    return benchmarker_.elapsed() +
           ((target_.budget - benchmarker_.elapsed()) * kShares.at(static_cast<std::size_t>(stage)) / left);
  }

 private:
  const Benchmarker& benchmarker_;
  const TuneTarget& target_;
};

class StagedSearch {
 public:
  StagedSearch(Benchmarker& benchmarker, const TuneTarget& target, TrialResults defaults)
      : benchmarker_(benchmarker), target_(target), schedule_(benchmarker, target), config_(target.config) {
    proposal_.defaults = std::move(defaults);
    proposal_.trace_time = benchmarker.elapsed();
  }

  Proposal run(TuneRecord& record) {
    for (const TuneStage stage : kTuneStages) {
      TuneStep& step = record.steps.emplace_back(TuneStep{stage});
      if (!schedule_.includes(stage)) {
        step.status = StepStatus::skipped;
        continue;
      }
      benchmarker_.begin_stage(fmt::format("searching: {}", name_of(stage)));
      const Seconds start = benchmarker_.elapsed();
      std::ranges::move(stage == TuneStage::rules ? search_rules(step) : search_changes(step),
                        std::back_inserter(record.candidates));
      step.search_s = (benchmarker_.elapsed() - start).count();
    }
    return std::move(proposal_);
  }

 private:
  /// Sets the others aside, so that nothing that is recommended builds on them.
  std::vector<ConfigChange> safe_changes() {
    std::vector<ConfigChange> safe;
    for (ConfigChange& change : environment_changes(target_, proposal_.defaults.points))
      (needs_unstated_condition(change.environment.front(), target_.assumed) ? proposal_.conditional : safe)
          .push_back(std::move(change));
    return safe;
  }

  std::vector<TuneCandidate> search_changes(TuneStep& step) {
    const TuneStage stage = step.stage;
    const bool of_environment = stage == TuneStage::environment;
    ConfigSearchResult outcome =
        search_configs(benchmarker_, target_, stage, config_, of_environment ? safe_changes() : application_changes(target_),
             schedule_.deadline_of(stage));
    step.remark = outcome.remark;
    for (const ConfigChange& change : outcome.winners) config_ = change.applied_to(config_);
    (of_environment ? proposal_.environment : proposal_.application) = std::move(outcome.winners);
    return std::move(outcome.candidates);
  }

  std::vector<TuneCandidate> search_rules(TuneStep& step) {
    AlgorithmSearchResult outcome{
        .overrides = {},
        .why_skipped = "Another tuner is in use, such as a network plugin's, and ours would replace it."};
    if (find_clue(proposal_.defaults.logged.clues, Clue::Kind::tuner_plugin) == nullptr)
      outcome = search_algorithms(benchmarker_, target_, config_, schedule_.deadline_of(TuneStage::rules));
    if (outcome.why_skipped) {
      step.status = StepStatus::skipped;
      step.remark = *outcome.why_skipped;
    }
    if (std::ranges::any_of(outcome.overrides, [](const TunerOverride& forced) { return forced != TunerOverride{}; }))
      proposal_.overrides = std::move(outcome.overrides);
    return std::move(outcome.candidates);
  }

  Benchmarker& benchmarker_;
  const TuneTarget& target_;
  Schedule schedule_;
  ProcessConfig config_;  ///< With the winners so far.
  Proposal proposal_;
};

}  // namespace

TuneResult tune(Benchmarker& benchmarker, TuneTarget target, const InstallRules& install_rules) {
  TrialResults defaults = trace_defaults(benchmarker, target);
  target.nodes = nodes_as_logged(defaults.logged, target.ranks, target.nodes);
  TuneResult tuned;
  const Proposal proposal = StagedSearch(benchmarker, target, std::move(defaults)).run(tuned.record);
  confirm(benchmarker, target, proposal, install_rules, tuned);
  return tuned;
}

}  // namespace commroof::tuning
