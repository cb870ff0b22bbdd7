#include "tuning/tune.hpp"

#include <algorithm>

#include "tuning/search/confirmation.hpp"
#include "tuning/search/pin_search.hpp"
#include "tuning/search/race.hpp"

namespace commroof::tuning {
namespace {

/// Shares out the budget. What one stage leaves goes to the later ones.
class Schedule {
 public:
  Schedule(const Lab& lab, const Goal& goal) : lab_(lab), goal_(goal) {}

  [[nodiscard]] bool includes(Lever lever) const {
    return std::ranges::find(goal_.levers, lever) != goal_.levers.end();
  }

  [[nodiscard]] Seconds deadline_of(Lever lever) const {
    constexpr std::array kShares{0.36, 0.17, 0.09};
    constexpr double kOfConfirmation = 0.38;
    double left = kOfConfirmation;
    for (const Lever later : kLevers)
      left += later >= lever && includes(later) ? kShares.at(static_cast<std::size_t>(later)) : 0;
    return lab_.elapsed() +
           ((goal_.budget - lab_.elapsed()) * kShares.at(static_cast<std::size_t>(lever)) / left);
  }

 private:
  const Lab& lab_;
  const Goal& goal_;
};

class Search {
 public:
  Search(Lab& lab, const Goal& goal, Reading defaults)
      : lab_(lab), goal_(goal), schedule_(lab, goal), setup_(goal.setup) {
    proposal_.defaults = std::move(defaults);
    proposal_.trace_time = lab.elapsed();
  }

  Proposal run(TuneRecord& record) {
    for (const Lever lever : kLevers) {
      TuneStep& step = record.steps.emplace_back(TuneStep{lever});
      if (!schedule_.includes(lever)) {
        step.outcome = TuneStep::Outcome::skipped;
        continue;
      }
      lab_.begin_stage(fmt::format("searching: {}", name_of(lever)));
      const Seconds start = lab_.elapsed();
      std::ranges::move(lever == Lever::rules ? search_rules(step) : race_knobs(step),
                        std::back_inserter(record.candidates));
      step.search_s = (lab_.elapsed() - start).count();
    }
    return std::move(proposal_);
  }

 private:
  /// Sets the others aside, so that nothing that is recommended builds on them.
  std::vector<Knob> safe_knobs() {
    std::vector<Knob> safe;
    for (Knob& knob : environment_knobs(goal_, proposal_.defaults.points))
      (needs_consent(knob.environment.front(), goal_.assumed) ? proposal_.conditional : safe)
          .push_back(std::move(knob));
    return safe;
  }

  std::vector<TuneCandidate> race_knobs(TuneStep& step) {
    const Lever lever = step.lever;
    const bool of_environment = lever == Lever::environment;
    RaceOutcome outcome =
        race(lab_, goal_, lever, setup_, of_environment ? safe_knobs() : application_knobs(goal_),
             schedule_.deadline_of(lever));
    step.remark = outcome.remark;
    for (const Knob& knob : outcome.winners) setup_ = knob.applied_to(setup_);
    (of_environment ? proposal_.environment : proposal_.application) = std::move(outcome.winners);
    return std::move(outcome.candidates);
  }

  std::vector<TuneCandidate> search_rules(TuneStep& step) {
    PinOutcome outcome{
        .pins = {},
        .why_skipped = "Another tuner is in use, such as a network plugin's, and ours would replace it."};
    if (find_clue(proposal_.defaults.logged.clues, Clue::Kind::tuner_plugin) == nullptr)
      outcome = search_pins(lab_, goal_, setup_, schedule_.deadline_of(Lever::rules));
    if (outcome.why_skipped) {
      step.outcome = TuneStep::Outcome::skipped;
      step.remark = *outcome.why_skipped;
    }
    if (std::ranges::any_of(outcome.pins, [](const TunerOverride& pin) { return pin != TunerOverride{}; }))
      proposal_.pins = std::move(outcome.pins);
    return std::move(outcome.candidates);
  }

  Lab& lab_;
  const Goal& goal_;
  Schedule schedule_;
  Setup setup_;  ///< With the winners so far.
  Proposal proposal_;
};

}  // namespace

Tuned tune(Lab& lab, Goal goal, const InstallRules& install_rules) {
  Reading defaults = trace_defaults(lab, goal);
  goal.nodes = nodes_as_logged(defaults.logged, goal.ranks, goal.nodes);
  Tuned tuned;
  const Proposal proposal = Search(lab, goal, std::move(defaults)).run(tuned.record);
  confirm(lab, goal, proposal, install_rules, tuned);
  return tuned;
}

}  // namespace commroof::tuning
