#include "tuning/tune.hpp"

#include <algorithm>

#include "tuning/search/algorithm_search.hpp"
#include "tuning/search/config_search.hpp"
#include "tuning/search/confirmation.hpp"

namespace commroof::tuning {
namespace {

bool includes_stage(const TuneTarget& target, TuneStage stage) {
  return std::ranges::find(target.stages, stage) != target.stages.end();
}

/// Splits the time left between this stage, the later ones and the confirmation.
Seconds stage_deadline(const TuneTarget& target, TuneStage stage, Seconds now) {
  constexpr std::array kShares{0.36, 0.17, 0.09};
  constexpr double kConfirmationShare = 0.38;
  double left = kConfirmationShare;
  for (const TuneStage later : kTuneStages)
    left += later >= stage && includes_stage(target, later) ? kShares.at(static_cast<std::size_t>(later)) : 0;
  return now + ((target.budget - now) * kShares.at(static_cast<std::size_t>(stage)) / left);
}

void search_stage(Benchmarker& benchmarker, const TuneTarget& target, Proposal& proposal,
                  TuneRecord& record) {
  TuneStep& step = record.steps.back();
  const Seconds deadline = stage_deadline(target, step.stage, benchmarker.elapsed());
  ProcessConfig config = target.config;
  for (const ConfigChange& change : proposal.environment) config = change.applied_to(config);
  if (step.stage == TuneStage::environment) {
    // The conditional changes are set aside, so that no recommendation builds on them.
    std::vector<ConfigChange> safe;
    for (const ConfigChange& change : environment_changes(target, proposal.defaults_trace.points)) {
      const bool is_conditional = needs_unstated_condition(change.environment.front(), target.assumed);
      (is_conditional ? proposal.conditional : safe).push_back(change);
    }
    proposal.environment = search_configs(benchmarker, target, config, safe, deadline, record);
  } else if (step.stage == TuneStage::application) {
    proposal.application =
        search_configs(benchmarker, target, config, application_changes(target), deadline, record);
  } else if (find_clue(proposal.defaults_trace.logged.clues, Clue::Kind::tuner_plugin) == nullptr) {
    proposal.overrides = search_algorithms(benchmarker, target, config, deadline, record);
  } else {
    step.status = StepStatus::skipped;
    step.remark = "Another tuner is in use, such as a network plugin's, and NCCL loads only one.";
  }
}

}  // namespace

TuneResult tune(Benchmarker& benchmarker, TuneTarget target, const InstallRules& install_rules) {
  Proposal proposal{.defaults_trace = trace_defaults(benchmarker, target)};
  proposal.trace_time = benchmarker.elapsed();
  target.nodes = nodes_as_logged(proposal.defaults_trace.logged, target.ranks, target.nodes);
  TuneResult tuned;
  for (const TuneStage stage : kTuneStages) {
    TuneStep& step = tuned.record.steps.emplace_back(TuneStep{stage});
    if (!includes_stage(target, stage)) {
      step.status = StepStatus::skipped;
      continue;
    }
    benchmarker.begin_stage(fmt::format("searching for gains from the {}", name_of(stage)));
    const Seconds start = benchmarker.elapsed();
    search_stage(benchmarker, target, proposal, tuned.record);
    step.search_s = (benchmarker.elapsed() - start).count();
  }
  confirm(benchmarker, target, proposal, install_rules, tuned);
  return tuned;
}

}  // namespace commroof::tuning
