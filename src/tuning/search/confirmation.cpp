#include "tuning/search/confirmation.hpp"

#include <algorithm>

#include "tuning/search/pin_search.hpp"

namespace commroof::tuning {
namespace {

using Outcome = TuneStep::Outcome;

class Confirmation {
 public:
  Confirmation(Lab& lab, const Goal& goal, const Proposal& proposal, Tuned& tuned)
      : lab_(lab), goal_(goal), proposal_(proposal), tuned_(tuned), record_(tuned.record) {}

  void run(const InstallRules& install_rules) {
    measure();
    add_runs(arms_.front(), arms_.front().plain, kDefaultsArm, proposal_.defaults);
    judge_environment();
    judge_rules();
    lab_.begin_stage("checking NCCL's log");
    check_in_log(install_rules);
    if (kept_ > 0 || !record_.rules.empty()) {
      const Pairing pairing = kept_ == 0 ? Pairing::same_processes : Pairing::separate_processes;
      record_.speedup = speedup_of(times_of(arms_.front().plain), times_of(with_rules(kept_arm())), pairing);
      record_.by_size =
          speedups_by_size(goal_, times_of(arms_.front().plain), times_of(with_rules(kept_arm())), pairing);
    }
    judge_application();
    judge_conditional();
  }

 private:
  TuneStep& step(Lever lever) { return record_.steps.at(static_cast<std::size_t>(lever)); }
  [[nodiscard]] const MeasuredArm& kept_arm() const { return arms_[kept_]; }

  /// With every variable that won the search, confirmed or not.
  [[nodiscard]] const MeasuredArm& whole_environment_arm() const {
    return arms_[proposal_.environment.size()];
  }

  /// By process and size, with the pins that are confirmed.
  [[nodiscard]] std::vector<std::vector<Point>> with_rules(const MeasuredArm& arm) const {
    std::vector<std::vector<Point>> points = arm.plain;
    for (std::size_t process = 0; process < points.size(); ++process) {
      for (std::size_t size = 0; size < pins_.size(); ++size) {
        if (pins_[size] != TunerOverride{}) points[process][size] = arm.with_pins[process][size];
      }
    }
    return points;
  }

  void add_runs(const MeasuredArm& arm, const std::vector<std::vector<Point>>& processes,
                std::string_view name, const Reading& trace) {
    std::ranges::move(pooled_runs(goal_, arm, processes, name, trace), std::back_inserter(tuned_.runs));
  }

  /// An arm for the defaults, one for each further variable, and one for the application. The pins are tried
  /// in all of those, since it is not known yet which variables will stay. The conditional knobs come last.
  void measure() {
    lab_.begin_stage("confirming in fresh processes");
    arms_.push_back({std::string(kDefaultsArm), goal_.setup, proposal_.pins});
    for (const Knob& knob : proposal_.environment)
      arms_.push_back({knob.name, knob.applied_to(arms_.back().setup), proposal_.pins});
    if (!proposal_.application.empty()) {
      arms_.push_back({"application", arms_.back().setup, proposal_.pins});
      for (const Knob& knob : proposal_.application) arms_.back().setup = knob.applied_to(arms_.back().setup);
    }
    for (const Knob& knob : proposal_.conditional)
      arms_.push_back({knob.name, knob.applied_to(whole_environment_arm().setup)});
    const bool has_claims = arms_.size() > 1 || !proposal_.pins.empty();
    const Seconds deadline =
        has_claims ? goal_.budget - (proposal_.trace_time * (proposal_.application.empty() ? 1 : 2))
                   : Seconds::zero();
    record_.repeats = run_rounds(lab_, goal_, arms_, deadline);
    if (!arms_.front().failure) return;
    // A pin has failed that passed the search, so none is trusted.
    step(Lever::rules).outcome = Outcome::unconfirmed;
    step(Lever::rules).remark =
        "A process that tried the rules again failed: " + arms_.front().failure->message;
    for (MeasuredArm& arm : arms_) arm = {arm.name, arm.setup};
    record_.repeats = run_rounds(lab_, goal_, arms_, deadline);
  }

  void judge_environment() {
    TuneStep& own = step(Lever::environment);
    for (const Knob& knob : proposal_.environment) {
      const MeasuredArm& next = arms_[kept_ + 1];
      const auto over = [&](const MeasuredArm& arm) {
        return speedup_of(times_of(arm.plain), times_of(next.plain), Pairing::separate_processes);
      };
      if (next.failure || !over(kept_arm()).is_gain()) {
        own.remark = next.failure
                         ? fmt::format("{} failed when it ran again: {}", knob.name, next.failure->message)
                         : fmt::format("{} won the search, but not the second measurement.", knob.name);
        if (kept_ + 1 < proposal_.environment.size())
          own.remark += " What was measured on top of it is left out too.";
        if (kept_ == 0) own.outcome = Outcome::unconfirmed;
        if (kept_ == 0 && !next.failure) own.speedup = over(arms_.front());
        return;
      }
      own.outcome = Outcome::confirmed;
      own.speedup = over(arms_.front());
      own.changes.push_back({knob.name, knob.condition});
      for (const Variable& variable : knob.environment)
        tuned_.environment.push_back({variable, &variable == knob.environment.data() ? knob.condition : ""});
      ++kept_;
    }
  }

  void judge_rules() {
    const MeasuredArm& arm = kept_arm();
    pins_.resize(goal_.sizes.size());
    if (arm.pins.empty()) return;
    const auto claims =
        std::ranges::count_if(arm.pins, [](const TunerOverride& pin) { return pin != TunerOverride{}; });
    const Times plain = times_of(arm.plain);
    const Times with_pins = times_of(arm.with_pins);
    for (std::size_t size = 0; size < pins_.size(); ++size) {
      if (speedup_of(plain, with_pins, Pairing::same_processes, size,
                     kTuneAlpha / static_cast<double>(claims))
              .is_gain())
        pins_[size] = arm.pins[size];
    }
    record_.rules = rules_of(goal_.sizes, pins_);
    TuneStep& own = step(Lever::rules);
    own.outcome = record_.rules.empty() ? Outcome::unconfirmed : Outcome::confirmed;
    own.speedup = speedup_of(plain, record_.rules.empty() ? with_pins : times_of(with_rules(kept_arm())),
                             Pairing::same_processes);
    const auto lost = claims - std::ranges::count_if(
                                   pins_, [](const TunerOverride& pin) { return pin != TunerOverride{}; });
    if (lost > 0)
      own.remark = fmt::format("At {}, the search's winner did not win the second measurement.",
                               counted(static_cast<std::uint64_t>(lost), "size"));
  }

  /// With the rule file loaded as an application would load it, each size must run as its pin did.
  void check_in_log(const InstallRules& install_rules) {
    const MeasuredArm& arm = kept_arm();
    if (record_.rules.empty()) {
      if (kept_ > 0)
        add_runs(arm, arm.plain, name_of(Lever::environment),
                 lab_.measure(arm.setup, goal_.sizes, Pass::trace, "environment"));
      return;
    }
    const std::string rule_file = render_rules(record_.rules, goal_.ranks, goal_.nodes);
    const std::vector<Variable> loading = install_rules(rule_file);
    std::vector<Trial> trials;
    for (std::size_t size = 0; size < pins_.size(); ++size) {
      for (const TunerOverride& pin :
           {TunerOverride{}, pins_[size], TunerOverride{TunerOverride::Kind::rules_decide}})
        trials.push_back({goal_.sizes[size].collective, goal_.sizes[size].bytes, pin});
    }
    const Reading trace = lab_.measure(Knob{.environment = loading}.applied_to(arm.setup), trials,
                                       Pass::trace, "the rule file");
    std::array<Reading, 3> parts;
    parts.fill({.failure = trace.failure, .logged = trace.logged});
    for (std::size_t i = 0; i < trace.points.size(); ++i)
      parts.at(i % parts.size()).points.push_back(trace.points[i]);
    const auto& [plain, by_pin, by_file] = parts;
    bool took_effect = !trace.failure;
    for (std::size_t size = 0; took_effect && size < pins_.size(); ++size) {
      const Choice& choice = by_file.points[size].choice;
      took_effect = choice == by_pin.points[size].choice &&
                    (pins_[size] == TunerOverride{} || follows_pin(choice, pins_[size]));
    }
    record_.rules_took_effect = took_effect;
    if (kept_ > 0) add_runs(arm, arm.plain, name_of(Lever::environment), plain);
    if (!took_effect) {
      withdraw_rules(trace.failure.value_or(
          Rejection{TuneCandidate::Fate::failed, "NCCL's log shows other choices than the rules'."}));
      return;
    }
    tuned_.rule_file = rule_file;
    add_runs(arm, with_rules(arm), name_of(Lever::rules), by_file);
    std::string condition =
        "Every rank must read the same rule file, or the job hangs. Another algorithm adds in another order, "
        "so sums can differ in their last bits.";
    if (!std::ranges::equal(by_file.points, plain.points, [](const Point& tuned, const Point& before) {
          return tuned.choice.channels <= before.choice.channels;
        }))
      condition += " Some rules take more SMs from kernels that run beside the collective.";
    step(Lever::rules).changes = {{counted(record_.rules.size(), "rule"), condition}};
    for (const Variable& variable : loading)
      tuned_.environment.push_back({variable, &variable == loading.data() ? condition : ""});
  }

  void withdraw_rules(const Rejection& reason) {
    tuned_.failures.push_back(reason.in("the rule file did not take effect, so no rule is recommended: "));
    step(Lever::rules).outcome = Outcome::unconfirmed;
    record_.rules.clear();
    std::ranges::fill(pins_, TunerOverride{});
  }

  void judge_application() {
    if (proposal_.application.empty()) return;
    TuneStep& own = step(Lever::application);
    const MeasuredArm& arm = arms_[proposal_.environment.size() + 1];
    own.outcome = Outcome::unconfirmed;
    const MeasuredArm& before = whole_environment_arm();
    if (arm.failure || before.failure) {
      own.remark = "It failed when it ran again: " + (arm.failure ? arm : before).failure->message;
      return;
    }
    own.speedup =
        speedup_of(times_of(with_rules(before)), times_of(with_rules(arm)), Pairing::separate_processes);
    if (!own.speedup->is_gain()) return;
    own.outcome = Outcome::confirmed;
    for (const Knob& knob : proposal_.application) own.changes.push_back({knob.name, knob.condition});
    own.remark = remark_on_unconfirmed();
    std::vector<Trial> trials = goal_.sizes;
    for (std::size_t size = 0; size < trials.size(); ++size) trials[size].pin = pins_[size];
    add_runs(arm, with_rules(arm), name_of(Lever::application),
             lab_.measure(arm.setup, trials, Pass::trace, "application"));
  }

  void judge_conditional() {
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

  Lab& lab_;
  const Goal& goal_;
  const Proposal& proposal_;
  Tuned& tuned_;
  TuneRecord& record_;
  std::vector<MeasuredArm> arms_;
  std::size_t kept_ = 0;             ///< How many of the environment's knobs are confirmed.
  std::vector<TunerOverride> pins_;  ///< The confirmed ones.
};

}  // namespace

void confirm(Lab& lab, const Goal& goal, const Proposal& proposal, const InstallRules& install_rules,
             Tuned& tuned) {
  Confirmation(lab, goal, proposal, tuned).run(install_rules);
}

}  // namespace commroof::tuning
