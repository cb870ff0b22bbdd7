#include "tuning/search/confirmation.hpp"

#include <algorithm>

#include "tuning/search/algorithm_search.hpp"

namespace commroof::tuning {
namespace {

class Confirmation {
 public:
  Confirmation(Benchmarker& benchmarker, const TuneTarget& target, const Proposal& proposal, TuneResult& tuned)
      : benchmarker_(benchmarker), target_(target), proposal_(proposal), tuned_(tuned), record_(tuned.record) {}

  void run(const InstallRules& install_rules) {
    measure();
    add_runs(arms_.front(), arms_.front().plain, kDefaultsArm, proposal_.defaults);
    confirm_environment();
    confirm_rules();
    benchmarker_.begin_stage("checking NCCL's log");
    check_in_log(install_rules);
    if (kept_ > 0 || !record_.rules.empty()) {
      const Pairing pairing = kept_ == 0 ? Pairing::same_processes : Pairing::separate_processes;
      record_.speedup = speedup_of(times_of(arms_.front().plain), times_of(with_rules(kept_arm())), pairing);
      record_.by_size =
          speedups_by_size(target_, times_of(arms_.front().plain), times_of(with_rules(kept_arm())), pairing);
    }
    confirm_application();
    record_conditional();
  }

 private:
  TuneStep& step(TuneStage stage) { return record_.steps.at(static_cast<std::size_t>(stage)); }
  [[nodiscard]] const MeasuredArm& kept_arm() const { return arms_[kept_]; }

  /// With every variable that won the search, confirmed or not.
  [[nodiscard]] const MeasuredArm& whole_environment_arm() const {
    return arms_[proposal_.environment.size()];
  }

  /// By process and size, with the pins that are confirmed.
  [[nodiscard]] std::vector<std::vector<Point>> with_rules(const MeasuredArm& arm) const {
    std::vector<std::vector<Point>> points = arm.plain;
    for (std::size_t process = 0; process < points.size(); ++process) {
      for (std::size_t size = 0; size < overrides_.size(); ++size) {
        if (overrides_[size] != TunerOverride{}) points[process][size] = arm.with_overrides[process][size];
      }
    }
    return points;
  }

  void add_runs(const MeasuredArm& arm, const std::vector<std::vector<Point>>& processes,
                std::string_view name, const TrialResults& trace) {
    std::ranges::move(pooled_runs(target_, arm, processes, name, trace), std::back_inserter(tuned_.runs));
  }

  /// An arm for the defaults, one for each further variable, and one for the application. The pins are tried
  /// in all of those, since it is not known yet which variables will stay. The conditional knobs come last.
  void measure() {
    benchmarker_.begin_stage("confirming in fresh processes");
    arms_.push_back({std::string(kDefaultsArm), target_.config, proposal_.overrides});
    for (const ConfigChange& change : proposal_.environment)
      arms_.push_back({change.name, change.applied_to(arms_.back().config), proposal_.overrides});
    if (!proposal_.application.empty()) {
      arms_.push_back({"application", arms_.back().config, proposal_.overrides});
      for (const ConfigChange& change : proposal_.application) arms_.back().config = change.applied_to(arms_.back().config);
    }
    for (const ConfigChange& change : proposal_.conditional)
      arms_.push_back({change.name, change.applied_to(whole_environment_arm().config)});
    const bool has_claims = arms_.size() > 1 || !proposal_.overrides.empty();
    const Seconds deadline =
        has_claims ? target_.budget - (proposal_.trace_time * (proposal_.application.empty() ? 1 : 2))
                   : Seconds::zero();
    record_.repeats = run_rounds(benchmarker_, target_, arms_, deadline);
    if (!arms_.front().failure) return;
    // A pin has failed that passed the search, so none is trusted.
    step(TuneStage::rules).status = StepStatus::unconfirmed;
    step(TuneStage::rules).remark =
        "A process that tried the rules again failed: " + arms_.front().failure->message;
    for (MeasuredArm& arm : arms_) arm = {arm.name, arm.config};
    record_.repeats = run_rounds(benchmarker_, target_, arms_, deadline);
  }

  void confirm_environment() {
    TuneStep& own = step(TuneStage::environment);
    for (const ConfigChange& change : proposal_.environment) {
      const MeasuredArm& next = arms_[kept_ + 1];
      const auto over = [&](const MeasuredArm& arm) {
        return speedup_of(times_of(arm.plain), times_of(next.plain), Pairing::separate_processes);
      };
      if (next.failure || !over(kept_arm()).is_gain()) {
        own.remark = next.failure
                         ? fmt::format("{} failed when it ran again: {}", change.name, next.failure->message)
                         : fmt::format("{} won the search, but not the second measurement.", change.name);
        if (kept_ + 1 < proposal_.environment.size())
          own.remark += " What was measured on top of it is left out too.";
        if (kept_ == 0) own.status = StepStatus::unconfirmed;
        if (kept_ == 0 && !next.failure) own.speedup = over(arms_.front());
        return;
      }
      own.status = StepStatus::confirmed;
      own.speedup = over(arms_.front());
      own.changes.push_back({change.name, change.condition});
      for (const Variable& variable : change.environment)
        tuned_.environment.push_back({variable, &variable == change.environment.data() ? change.condition : ""});
      ++kept_;
    }
  }

  void confirm_rules() {
    const MeasuredArm& arm = kept_arm();
    overrides_.resize(target_.sizes.size());
    if (arm.overrides.empty()) return;
    const auto claims =
        std::ranges::count_if(arm.overrides, [](const TunerOverride& forced) { return forced != TunerOverride{}; });
    const ProcessTimes plain = times_of(arm.plain);
    const ProcessTimes with_overrides = times_of(arm.with_overrides);
    for (std::size_t size = 0; size < overrides_.size(); ++size) {
      if (speedup_of(plain, with_overrides, Pairing::same_processes, size,
                     kTuneAlpha / static_cast<double>(claims))
              .is_gain())
        overrides_[size] = arm.overrides[size];
    }
    record_.rules = rules_of(target_.sizes, overrides_);
    TuneStep& own = step(TuneStage::rules);
    own.status = record_.rules.empty() ? StepStatus::unconfirmed : StepStatus::confirmed;
    own.speedup = speedup_of(plain, record_.rules.empty() ? with_overrides : times_of(with_rules(kept_arm())),
                             Pairing::same_processes);
    const auto lost = claims - std::ranges::count_if(
                                   overrides_, [](const TunerOverride& forced) { return forced != TunerOverride{}; });
    if (lost > 0)
      own.remark = fmt::format("At {}, the search's winner did not win the second measurement.",
                               counted(static_cast<std::uint64_t>(lost), "size"));
  }

  /// With the rule file loaded as an application would load it, each size must run as its pin did.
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
    const TrialResults trace = benchmarker_.measure(ConfigChange{.environment = loading}.applied_to(arm.config), trials,
                                       MeasureMode::trace, "the rule file");
    std::array<TrialResults, 3> parts;
    parts.fill({.failure = trace.failure, .logged = trace.logged});
    for (std::size_t i = 0; i < trace.points.size(); ++i)
      parts.at(i % parts.size()).points.push_back(trace.points[i]);
    const auto& [plain, by_override, by_file] = parts;
    bool took_effect = !trace.failure;
    for (std::size_t size = 0; took_effect && size < overrides_.size(); ++size) {
      const Choice& choice = by_file.points[size].choice;
      took_effect = choice == by_override.points[size].choice &&
                    (overrides_[size] == TunerOverride{} || follows_override(choice, overrides_[size]));
    }
    record_.rules_took_effect = took_effect;
    if (kept_ > 0) add_runs(arm, arm.plain, name_of(TuneStage::environment), plain);
    if (!took_effect) {
      withdraw_rules(trace.failure.value_or(
          CandidateFailure{CandidateStatus::failed, "NCCL's log shows other choices than the rules'."}));
      return;
    }
    tuned_.rule_file = rule_file;
    add_runs(arm, with_rules(arm), name_of(TuneStage::rules), by_file);
    std::string condition =
        "Every rank must read the same rule file, or the job hangs. Another algorithm adds in another order, "
        "so sums can differ in their last bits.";
    if (!std::ranges::equal(by_file.points, plain.points, [](const Point& tuned, const Point& before) {
          return tuned.choice.channels <= before.choice.channels;
        }))
      condition += " Some rules take more SMs from kernels that run beside the collective.";
    step(TuneStage::rules).changes = {{counted(record_.rules.size(), "rule"), condition}};
    for (const Variable& variable : loading)
      tuned_.environment.push_back({variable, &variable == loading.data() ? condition : ""});
  }

  void withdraw_rules(const CandidateFailure& reason) {
    tuned_.failures.push_back(reason.with_context("the rule file did not take effect, so no rule is recommended: "));
    step(TuneStage::rules).status = StepStatus::unconfirmed;
    record_.rules.clear();
    std::ranges::fill(overrides_, TunerOverride{});
  }

  void confirm_application() {
    if (proposal_.application.empty()) return;
    TuneStep& own = step(TuneStage::application);
    const MeasuredArm& arm = arms_[proposal_.environment.size() + 1];
    own.status = StepStatus::unconfirmed;
    const MeasuredArm& before = whole_environment_arm();
    if (arm.failure || before.failure) {
      own.remark = "It failed when it ran again: " + (arm.failure ? arm : before).failure->message;
      return;
    }
    own.speedup =
        speedup_of(times_of(with_rules(before)), times_of(with_rules(arm)), Pairing::separate_processes);
    if (!own.speedup->is_gain()) return;
    own.status = StepStatus::confirmed;
    for (const ConfigChange& change : proposal_.application) own.changes.push_back({change.name, change.condition});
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
        gain.remark = fmt::format("The process {} it failed: {}", arm.failure ? "with" : "without",
                                  (arm.failure ? arm : before).failure->message);
        continue;
      }
      gain.speedup = speedup_of(times_of(before.plain), times_of(arm.plain), Pairing::separate_processes);
      gain.remark = remark_on_unconfirmed();
    }
  }

  [[nodiscard]] std::string remark_on_unconfirmed() const {
    Strings unconfirmed;
    for (std::size_t i = kept_; i < proposal_.environment.size(); ++i)
      unconfirmed.push_back(proposal_.environment[i].name);
    return unconfirmed.empty() ? "" : fmt::format("It was measured with {} too.", join_in_prose(unconfirmed));
  }

  Benchmarker& benchmarker_;
  const TuneTarget& target_;
  const Proposal& proposal_;
  TuneResult& tuned_;
  TuneRecord& record_;
  std::vector<MeasuredArm> arms_;
  std::size_t kept_ = 0;             ///< How many of the environment's knobs are confirmed.
  std::vector<TunerOverride> overrides_;  ///< The confirmed ones.
};

}  // namespace

void confirm(Benchmarker& benchmarker, const TuneTarget& target, const Proposal& proposal, const InstallRules& install_rules,
             TuneResult& tuned) {
  Confirmation(benchmarker, target, proposal, tuned).run(install_rules);
}

}  // namespace commroof::tuning
