#include "tuning/search/confirmation.hpp"

#include <algorithm>
#include <utility>

#include "tuning/search/algorithm_search.hpp"

namespace commroof::tuning {
namespace {

class Confirmation {
 public:
  Confirmation(Benchmarker& benchmarker, const TuneTarget& target, const Proposal& proposal,
               TuneResult& tuned)
      : benchmarker_(benchmarker), target_(target), proposal_(proposal), tuned_(tuned) {}

  void run(const InstallRules& install_rules) {
    measure();
    add_runs(arms_.front(), arms_.front().plain, kDefaultsArm, proposal_.defaults_trace);
    confirm_environment();
    confirm_rules();
    benchmarker_.begin_stage("checking NCCL's log");
    check_in_log(install_rules);
    if (kept_ > 0 || !record_.rules.empty())
      record_speedups(target_, arms_.front().plain, with_rules(kept_arm()),
                      kept_ == 0 ? Pairing::same_processes : Pairing::separate_processes, record_);
    confirm_application();
    record_conditional();
  }

 private:
  TuneStep& step(TuneStage stage) { return record_.steps.at(static_cast<std::size_t>(stage)); }
  [[nodiscard]] const MeasuredArm& kept_arm() const { return arms_[kept_]; }

  /// This arm has every variable that won the search, confirmed or not.
  [[nodiscard]] const MeasuredArm& whole_environment_arm() const {
    return arms_[proposal_.environment.size()];
  }

  /// Returns the arm's points with the confirmed overrides applied.
  [[nodiscard]] PointsByProcess with_rules(const MeasuredArm& arm) const {
    PointsByProcess points = arm.plain;
    for (std::size_t process = 0; process < points.size(); ++process) {
      for (std::size_t size = 0; size < overrides_.size(); ++size) {
        if (overrides_[size].is_set()) points[process][size] = arm.with_overrides[process][size];
      }
    }
    return points;
  }

  void add_runs(const MeasuredArm& arm, const PointsByProcess& processes, std::string_view name,
                const TrialResults& trace) {
    add_pooled_runs(target_, arm, processes, name, trace, tuned_.runs);
  }

  void recommend(const std::vector<Variable>& variables, std::string condition) {
    for (const Variable& variable : variables)
      tuned_.environment.push_back({variable, std::exchange(condition, "")});
  }

  /// The arms are the defaults, one for each further variable, one for the application, and the conditional
  /// changes. All but the last try the overrides, since it is not yet known which variables will be kept.
  void measure() {
    benchmarker_.begin_stage("confirming the winners in fresh processes");
    arms_.push_back({std::string(kDefaultsArm), target_.config, proposal_.overrides});
    for (const ConfigChange& change : proposal_.environment)
      arms_.push_back({change.name, change.applied_to(arms_.back().config), proposal_.overrides});
    if (!proposal_.application.empty()) {
      arms_.push_back({"application", arms_.back().config, proposal_.overrides});
      for (const ConfigChange& change : proposal_.application)
        arms_.back().config = change.applied_to(arms_.back().config);
    }
    for (const ConfigChange& change : proposal_.conditional)
      arms_.push_back({change.name, change.applied_to(whole_environment_arm().config)});
    const bool has_claims = arms_.size() > 1 || !proposal_.overrides.empty();
    const Seconds deadline =
        has_claims ? target_.budget - (proposal_.trace_time * (proposal_.application.empty() ? 1 : 2))
                   : Seconds::zero();
    record_.repeats = run_rounds(benchmarker_, target_, arms_, deadline);
    if (!arms_.front().failure) return;
    // An override that passed the search has failed, so none of them is trusted.
    step(TuneStage::rules).status = StepStatus::unconfirmed;
    step(TuneStage::rules).remark =
        "The rules failed when they were measured again: " + arms_.front().failure->message;
    for (MeasuredArm& arm : arms_) arm = {arm.name, arm.config};
    record_.repeats = run_rounds(benchmarker_, target_, arms_, deadline);
  }

  void confirm_environment() {
    TuneStep& own = step(TuneStage::environment);
    for (const ConfigChange& change : proposal_.environment) {
      const MeasuredArm& next = arms_[kept_ + 1];
      if (next.failure || !speedup_of(target_.mix, kept_arm().plain, next.plain).is_gain()) {
        own.remark =
            next.failure
                ? fmt::format("{} failed in the confirmation: {}", change.name, next.failure->message)
                : fmt::format("{} won the search, but its gain was not confirmed.", change.name);
        if (kept_ + 1 < proposal_.environment.size())
          own.remark += " The settings that build on it are left out too.";
        if (kept_ == 0) own.status = StepStatus::unconfirmed;
        if (kept_ == 0 && !next.failure)
          own.speedup = speedup_of(target_.mix, arms_.front().plain, next.plain);
        return;
      }
      own.status = StepStatus::confirmed;
      own.speedup = speedup_of(target_.mix, arms_.front().plain, next.plain);
      own.changes.push_back({change.name, change.condition});
      recommend(change.environment, change.condition);
      ++kept_;
    }
  }

  void confirm_rules() {
    const MeasuredArm& arm = kept_arm();
    overrides_.resize(target_.sizes.size());
    if (arm.overrides.empty()) return;
    const auto claims = std::ranges::count_if(arm.overrides, &TunerOverride::is_set);
    const double alpha = kTuneAlpha / static_cast<double>(claims);
    for (std::size_t size = 0; size < overrides_.size(); ++size) {
      if (speedup_of(target_.mix, arm.plain, arm.with_overrides, Pairing::same_processes, size, alpha)
              .is_gain())
        overrides_[size] = arm.overrides[size];
    }
    record_.rules = rules_of(target_.sizes, overrides_);
    TuneStep& own = step(TuneStage::rules);
    own.status = record_.rules.empty() ? StepStatus::unconfirmed : StepStatus::confirmed;
    own.speedup =
        speedup_of(target_.mix, arm.plain, record_.rules.empty() ? arm.with_overrides : with_rules(arm),
                   Pairing::same_processes);
    if (const auto lost = claims - std::ranges::count_if(overrides_, &TunerOverride::is_set); lost > 0)
      own.remark =
          fmt::format("The gain that the search found was not confirmed at {}.", counted(lost, "size"));
  }

  /// With the rule file loaded as an application would load it, each size must run as under its override.
  void check_in_log(const InstallRules& install_rules) {
    const MeasuredArm& arm = kept_arm();
    if (record_.rules.empty()) {
      if (kept_ > 0)
        add_runs(arm, arm.plain, name_of(TuneStage::environment),
                 benchmarker_.measure(arm.config, target_.sizes, MeasureMode::trace, "environment"));
      return;
    }
    const std::string rule_file = render_rules(record_.rules, target_.ranks, target_.nodes);
    const std::vector<Variable> loading = install_rules(rule_file);
    std::vector<Trial> trials;
    for (std::size_t size = 0; size < overrides_.size(); ++size) {
      for (const TunerOverride& forced :
           {TunerOverride{}, overrides_[size], TunerOverride{TunerOverride::Kind::rules_decide}})
        trials.push_back({target_.sizes[size].collective, target_.sizes[size].bytes, forced});
    }
    const TrialResults trace =
        benchmarker_.measure(arm.config.with(loading), trials, MeasureMode::trace, "the rule file");
    std::array<TrialResults, 3> parts;
    parts.fill({.failure = trace.failure, .logged = trace.logged});
    for (std::size_t i = 0; i < trace.points.size(); ++i)
      parts.at(i % parts.size()).points.push_back(trace.points[i]);
    const auto& [plain, by_override, by_file] = parts;
    bool took_effect = !trace.failure;
    for (std::size_t size = 0; took_effect && size < overrides_.size(); ++size) {
      const Choice& choice = by_file.points[size].choice;
      took_effect = choice == by_override.points[size].choice &&
                    (!overrides_[size].is_set() || follows_override(choice, overrides_[size]));
    }
    record_.rules_took_effect = took_effect;
    if (kept_ > 0) add_runs(arm, arm.plain, name_of(TuneStage::environment), plain);
    if (!took_effect) {
      const CandidateFailure ignored{CandidateStatus::failed, "NCCL's log shows other algorithms."};
      tuned_.failures.push_back(trace.failure.value_or(ignored).with_context(
          "the rule file did not take effect, so no rule is recommended: "));
      step(TuneStage::rules).status = StepStatus::unconfirmed;
      record_.rules.clear();
      std::ranges::fill(overrides_, TunerOverride{});
      return;
    }
    tuned_.rule_file = rule_file;
    add_runs(arm, with_rules(arm), name_of(TuneStage::rules), by_file);
    std::string condition =
        "Every rank must read the same rule file, or the job hangs. A different algorithm adds in a "
        "different order, so sums can change in their last bits.";
    if (!std::ranges::equal(by_file.points, plain.points, [](const Point& tuned, const Point& before) {
          return tuned.choice.channels <= before.choice.channels;
        }))
      condition += " Some rules take more SMs from overlapping kernels.";
    step(TuneStage::rules).changes = {{counted(record_.rules.size(), "rule"), condition}};
    recommend(loading, condition);
  }

  void confirm_application() {
    if (proposal_.application.empty()) return;
    TuneStep& own = step(TuneStage::application);
    const MeasuredArm& arm = arms_[proposal_.environment.size() + 1];
    own.status = StepStatus::unconfirmed;
    const MeasuredArm& before = whole_environment_arm();
    if (arm.failure || before.failure) {
      own.remark = "The confirmation failed: " + (arm.failure ? arm : before).failure->message;
      return;
    }
    own.speedup = speedup_of(target_.mix, with_rules(before), with_rules(arm));
    if (!own.speedup->is_gain()) return;
    own.status = StepStatus::confirmed;
    for (const ConfigChange& change : proposal_.application)
      own.changes.push_back({change.name, change.condition});
    own.remark = remark_on_unconfirmed();
    std::vector<Trial> trials = target_.sizes;
    for (std::size_t size = 0; size < trials.size(); ++size) trials[size].tuner_override = overrides_[size];
    add_runs(arm, with_rules(arm), name_of(TuneStage::application),
             benchmarker_.measure(arm.config, trials, MeasureMode::trace, "application"));
  }

  void record_conditional() {
    const MeasuredArm& before = whole_environment_arm();
    const std::size_t first = arms_.size() - proposal_.conditional.size();
    for (std::size_t i = 0; i < proposal_.conditional.size(); ++i) {
      const MeasuredArm& arm = arms_[first + i];
      ConditionalGain& gain =
          record_.conditional.emplace_back(conditional_gain_of(proposal_.conditional[i].environment));
      if (arm.failure || before.failure) {
        gain.remark = fmt::format("The job {} it failed: {}", arm.failure ? "with" : "without",
                                  (arm.failure ? arm : before).failure->message);
        continue;
      }
      gain.speedup = speedup_of(target_.mix, before.plain, arm.plain);
      gain.step_gain = step_gain_of(target_.mix, before.plain, arm.plain);
      gain.remark = remark_on_unconfirmed();
    }
  }

  [[nodiscard]] std::string remark_on_unconfirmed() const {
    Strings unconfirmed;
    for (std::size_t i = kept_; i < proposal_.environment.size(); ++i)
      unconfirmed.push_back(proposal_.environment[i].name);
    return unconfirmed.empty() ? "" : "It was measured on top of " + join_in_prose(unconfirmed) + ".";
  }

  Benchmarker& benchmarker_;
  const TuneTarget& target_;
  const Proposal& proposal_;
  TuneResult& tuned_;
  TuneRecord& record_ = tuned_.record;
  std::vector<MeasuredArm> arms_;
  std::size_t kept_ = 0;                  ///< This many of the environment's changes are confirmed.
  std::vector<TunerOverride> overrides_;  ///< Only the confirmed ones are set.
};

}  // namespace

void confirm(Benchmarker& benchmarker, const TuneTarget& target, const Proposal& proposal,
             const InstallRules& install_rules, TuneResult& tuned) {
  Confirmation(benchmarker, target, proposal, tuned).run(install_rules);
}

}  // namespace commroof::tuning
