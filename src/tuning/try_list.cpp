#include "tuning/try_list.hpp"

#include <algorithm>
#include <span>

#include "tuning/search/knobs.hpp"
#include "tuning/search/rounds.hpp"
#include "tuning/setting_verdicts.hpp"

namespace commroof::tuning {
namespace {

using Verdict = TriedSetting::Verdict;

/// The plugin can only choose what NCCL allows, so the log of a pin tells.
bool allows_ll128(Lab& lab, const Goal& goal) {
  Trial trial = goal.sizes.back();
  trial.pin = force_algorithm(Algorithm::ring, Protocol::ll128, 0);
  const Reading trace = lab.measure(goal.setup, {trial}, Pass::trace, "LL128");
  return !trace.failure && protocol_of(trace.points.front().choice) == Protocol::ll128;
}

Setup setup_with(const Goal& goal, const std::vector<Variable>& settings) {
  return Knob{.environment = settings}.applied_to(goal.setup);
}

struct SortedList {
  std::vector<Variable> applied{};        ///< Those that work alone.
  std::vector<TriedSetting*> verdicts{};  ///< Theirs.
  std::vector<Variable> refused{};        ///< Alone; one may need another of the list.
};

struct TracedArm {
  MeasuredArm arm;
  Reading trace;
  std::vector<Variable> settings;
};

/// The arm of as many of the settings as NCCL accepts.
TracedArm arm_of(Lab& lab, const Goal& goal, const std::string& name, const std::vector<Variable>& applied,
                 const std::vector<Variable>& refused, Tuned& tuned) {
  std::vector<Variable> all = applied;
  all.insert(all.end(), refused.begin(), refused.end());
  Reading trace = lab.measure(setup_with(goal, all), goal.sizes, Pass::trace, name);
  if (trace.failure && !refused.empty()) {
    all = applied;
    trace = lab.measure(setup_with(goal, all), goal.sizes, Pass::trace, "the rest of the list");
  }
  for (const Variable& setting : std::span(all).subspan(applied.size())) {
    TriedSetting& own =
        *std::ranges::find(tuned.record.tried, setting.name + "=" + setting.value, &TriedSetting::setting);
    if (own.verdict == Verdict::failed)
      own = {own.setting, Verdict::changed, "It works only with the rest of the list. Alone: " + own.remark};
  }
  return {{.name = name, .setup = setup_with(goal, all), .failure = trace.failure}, trace, all};
}

/// Times the defaults, the safe part of the list, the whole list if that is more, and each setting alone.
class ListTiming {
 public:
  ListTiming(Lab& lab, const Goal& goal, const SortedList& list, Tuned& tuned)
      : lab_(lab), goal_(goal), list_(list), tuned_(tuned) {}

  void run(const Reading& defaults, Seconds process_time) {
    arms_.push_back({std::string(kDefaultsArm), goal_.setup});
    add_list_arms();
    const std::size_t first_single = arms_.size();
    const std::size_t count = list_.applied.size();
    // Fewer rounds than this would leave every interval too wide to say anything.
    constexpr int kRoundsWorthHaving = 5;
    const bool times_each = count > 1 && process_time * kRoundsWorthHaving * (count + first_single) <
                                             goal_.budget - lab_.elapsed();
    for (std::size_t i = 0; times_each && i < count; ++i)
      arms_.push_back({list_.verdicts[i]->setting, setup_with(goal_, {list_.applied[i]})});
    lab_.begin_stage("timing in fresh processes");
    tuned_.record.repeats = run_rounds(lab_, goal_, arms_, count == 0 ? Seconds::zero() : goal_.budget);
    tuned_.runs = pooled_runs(goal_, arms_[0], arms_[0].plain, kDefaultsArm, defaults);
    for (std::size_t i = first_single; i < arms_.size(); ++i) judge_alone(i - first_single, arms_[i]);
    if (first_single == 2 && arms_[1].setup.environment.size() == goal_.setup.environment.size() + 1)
      judge_alone(0, arms_[1]);
    if (safe_ > 0) judge_safe_part();
    if (!held_back_.empty()) judge_conditional_part(arms_[safe_ + 1]);
  }

 private:
  [[nodiscard]] std::vector<Variable> those_that(bool need_consent, std::vector<Variable> settings) const {
    std::erase_if(settings, [&](const Variable& setting) {
      return needs_consent(setting, goal_.assumed) != need_consent;
    });
    return settings;
  }

  void add_list_arms() {
    if (list_.applied.empty()) return;
    if (const std::vector<Variable> safe = those_that(false, list_.applied); !safe.empty()) {
      TracedArm own =
          arm_of(lab_, goal_, std::string(kListArm), safe, those_that(false, list_.refused), tuned_);
      safe_ = arms_.size();
      arms_.push_back(std::move(own.arm));
      safe_trace_ = std::move(own.trace);
    }
    if (those_that(true, list_.applied).empty() && those_that(true, list_.refused).empty()) return;
    TracedArm whole =
        arm_of(lab_, goal_, "with the conditional settings", list_.applied, list_.refused, tuned_);
    held_back_ = those_that(true, whole.settings);
    if (!held_back_.empty()) arms_.push_back(std::move(whole.arm));
  }

  void judge_alone(std::size_t setting, const MeasuredArm& arm) {
    TriedSetting& own = *list_.verdicts[setting];
    if (arm.failure) {
      own = {own.setting, Verdict::failed, arm.failure->message};
      return;
    }
    own.speedup = speedup_of(times_of(arms_[0].plain), times_of(arm.plain), Pairing::separate_processes,
                             std::nullopt, kTuneAlpha / static_cast<double>(list_.applied.size()));
  }

  void record_failure(const Rejection& failure, const std::string& context) {
    tuned_.has_wrong_results = tuned_.has_wrong_results || failure.kind == TuneCandidate::Fate::wrong_results;
    tuned_.failures.push_back(failure.in(context));
  }

  void judge_safe_part() {
    const MeasuredArm& arm = arms_[safe_];
    if (arm.failure) {
      record_failure(*arm.failure,
                     held_back_.empty() ? "with the whole list, " : "with the safe part of the list, ");
      return;
    }
    const Times before = times_of(arms_[0].plain);
    tuned_.record.speedup = speedup_of(before, times_of(arm.plain), Pairing::separate_processes);
    tuned_.record.by_size = speedups_by_size(goal_, before, times_of(arm.plain), Pairing::separate_processes);
    std::ranges::move(pooled_runs(goal_, arm, arm.plain, kListArm, safe_trace_),
                      std::back_inserter(tuned_.runs));
  }

  void judge_conditional_part(const MeasuredArm& arm) {
    ConditionalGain& gain = tuned_.record.conditional.emplace_back(conditional_gain_of(held_back_));
    if (arm.failure) record_failure(*arm.failure, "with the whole list, ");
    if (arm.failure || arms_[safe_].failure) return;
    gain.speedup = speedup_of(times_of(arms_[safe_].plain), times_of(arm.plain), Pairing::separate_processes);
  }

  Lab& lab_;
  const Goal& goal_;
  const SortedList& list_;
  Tuned& tuned_;
  std::vector<MeasuredArm> arms_;
  std::size_t safe_ = 0;  ///< The arm of the safe settings, which is that of the defaults if there are none.
  Reading safe_trace_;
  std::vector<Variable> held_back_;
};

}  // namespace

Tuned try_list(Lab& lab, const Goal& goal, const std::vector<Variable>& settings) {
  Tuned tuned;
  const Reading defaults = trace_defaults(lab, goal);
  const Seconds process_time = lab.elapsed();
  SortedList list;
  tuned.record.tried.reserve(settings.size());
  for (const Variable& setting : settings) {
    auto verdict = verdict_without_trying(goal, setting, [&] { return allows_ll128(lab, goal); });
    if (verdict) {
      tuned.record.tried.push_back(*verdict);
      continue;
    }
    const Reading trace = lab.measure(setup_with(goal, {setting}), goal.sizes, Pass::trace, setting.name);
    TriedSetting& own = tuned.record.tried.emplace_back(verdict_from_traces(goal, setting, defaults, trace));
    if (trace.failure && trace.failure->kind == TuneCandidate::Fate::refused) list.refused.push_back(setting);
    if (trace.failure) continue;
    list.applied.push_back(setting);
    list.verdicts.push_back(&own);
  }
  ListTiming(lab, goal, list, tuned).run(defaults, process_time);
  return tuned;
}

}  // namespace commroof::tuning
