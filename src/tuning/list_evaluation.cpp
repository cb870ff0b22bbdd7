#include "tuning/list_evaluation.hpp"

#include <algorithm>
#include <span>

#include "tuning/search/config_changes.hpp"
#include "tuning/search/interleaved_rounds.hpp"
#include "tuning/setting_effects.hpp"

namespace commroof::tuning {
namespace {

/// The plugin can only choose what NCCL allows, so the log of a pin tells.
bool allows_ll128(Benchmarker& benchmarker, const TuneTarget& target) {
  Trial trial = target.sizes.back();
  trial.tuner_override = force_algorithm(TunerAlgorithm::ring, Protocol::ll128, 0);
  const TrialResults trace = benchmarker.measure(target.config, {trial}, MeasureMode::trace, "LL128");
  return !trace.failure && protocol_of(trace.points.front().choice) == Protocol::ll128;
}

ProcessConfig config_with(const TuneTarget& target, const std::vector<Variable>& settings) {
  return ConfigChange{.environment = settings}.applied_to(target.config);
}

struct ClassifiedSettings {
  std::vector<Variable> applied{};        ///< Those that work alone.
  std::vector<TriedSetting*> records{};  ///< Theirs.
  std::vector<Variable> refused{};        ///< Alone; one may need another of the list.
};

struct TracedArm {
  MeasuredArm arm;
  TrialResults trace;
  std::vector<Variable> settings;
};

/// The arm of as many of the settings as NCCL accepts.
TracedArm arm_of(Benchmarker& benchmarker, const TuneTarget& target, const std::string& name, const std::vector<Variable>& applied,
                 const std::vector<Variable>& refused, TuneResult& tuned) {
  std::vector<Variable> all = applied;
  all.insert(all.end(), refused.begin(), refused.end());
  TrialResults trace = benchmarker.measure(config_with(target, all), target.sizes, MeasureMode::trace, name);
  if (trace.failure && !refused.empty()) {
    all = applied;
    trace = benchmarker.measure(config_with(target, all), target.sizes, MeasureMode::trace, "the rest of the list");
  }
  for (const Variable& setting : std::span(all).subspan(applied.size())) {
    TriedSetting& own =
        *std::ranges::find(tuned.record.tried, setting.name + "=" + setting.value, &TriedSetting::setting);
    if (own.effect == SettingEffect::failed)
      own = {own.setting, SettingEffect::changed, "It works only with the rest of the list. Alone: " + own.remark};
  }
  return {{.name = name, .config = config_with(target, all), .failure = trace.failure}, trace, all};
}

/// Times the defaults, the safe part of the list, the whole list if that is more, and each setting alone.
class ListTiming {
 public:
  ListTiming(Benchmarker& benchmarker, const TuneTarget& target, const ClassifiedSettings& list, TuneResult& tuned)
      : benchmarker_(benchmarker), target_(target), list_(list), tuned_(tuned) {}

  void run(const TrialResults& defaults, Seconds process_time) {
    arms_.push_back({std::string(kDefaultsArm), target_.config});
    add_list_arms();
    const std::size_t first_single = arms_.size();
    const std::size_t count = list_.applied.size();
    // Fewer rounds than this would leave every interval too wide to say anything.
    constexpr int kRoundsWorthHaving = 5;
    const bool times_each = count > 1 && process_time * kRoundsWorthHaving * (count + first_single) <
                                             target_.budget - benchmarker_.elapsed();
    for (std::size_t i = 0; times_each && i < count; ++i)
      arms_.push_back({list_.records[i]->setting, config_with(target_, {list_.applied[i]})});
    benchmarker_.begin_stage("timing in fresh processes");
    tuned_.record.repeats = run_rounds(benchmarker_, target_, arms_, count == 0 ? Seconds::zero() : target_.budget);
    tuned_.runs = pooled_runs(target_, arms_[0], arms_[0].plain, kDefaultsArm, defaults);
    for (std::size_t i = first_single; i < arms_.size(); ++i) record_single(i - first_single, arms_[i]);
    if (first_single == 2 && arms_[1].config.environment.size() == target_.config.environment.size() + 1)
      record_single(0, arms_[1]);
    if (safe_ > 0) record_safe_part();
    if (!conditional_.empty()) record_conditional_part(arms_[safe_ + 1]);
  }

 private:
  [[nodiscard]] std::vector<Variable> select(bool is_conditional, std::vector<Variable> settings) const {
    std::erase_if(settings, [&](const Variable& setting) {
      return needs_unstated_condition(setting, target_.assumed) != is_conditional;
    });
    return settings;
  }

  void add_list_arms() {
    if (list_.applied.empty()) return;
    if (const std::vector<Variable> safe = select(false, list_.applied); !safe.empty()) {
      TracedArm own =
          arm_of(benchmarker_, target_, std::string(kListArm), safe, select(false, list_.refused), tuned_);
      safe_ = arms_.size();
      arms_.push_back(std::move(own.arm));
      safe_trace_ = std::move(own.trace);
    }
    if (select(true, list_.applied).empty() && select(true, list_.refused).empty()) return;
    TracedArm whole =
        arm_of(benchmarker_, target_, "with the conditional settings", list_.applied, list_.refused, tuned_);
    conditional_ = select(true, whole.settings);
    if (!conditional_.empty()) arms_.push_back(std::move(whole.arm));
  }

  void record_single(std::size_t setting, const MeasuredArm& arm) {
    TriedSetting& own = *list_.records[setting];
    if (arm.failure) {
      own = {own.setting, SettingEffect::failed, arm.failure->message};
      return;
    }
    own.speedup = speedup_of(times_of(arms_[0].plain), times_of(arm.plain), Pairing::separate_processes,
                             std::nullopt, kTuneAlpha / static_cast<double>(list_.applied.size()));
  }

  void record_failure(const CandidateFailure& failure, const std::string& context) {
    tuned_.has_wrong_results = tuned_.has_wrong_results || failure.kind == CandidateStatus::wrong_results;
    tuned_.failures.push_back(failure.with_context(context));
  }

  void record_safe_part() {
    const MeasuredArm& arm = arms_[safe_];
    if (arm.failure) {
      record_failure(*arm.failure,
                     conditional_.empty() ? "with the whole list, " : "with the safe part of the list, ");
      return;
    }
    const ProcessTimes before = times_of(arms_[0].plain);
    tuned_.record.speedup = speedup_of(before, times_of(arm.plain), Pairing::separate_processes);
    tuned_.record.by_size = speedups_by_size(target_, before, times_of(arm.plain), Pairing::separate_processes);
    std::ranges::move(pooled_runs(target_, arm, arm.plain, kListArm, safe_trace_),
                      std::back_inserter(tuned_.runs));
  }

  void record_conditional_part(const MeasuredArm& arm) {
    ConditionalGain& gain = tuned_.record.conditional.emplace_back(conditional_gain_of(conditional_));
    if (arm.failure) record_failure(*arm.failure, "with the whole list, ");
    if (arm.failure || arms_[safe_].failure) return;
    gain.speedup = speedup_of(times_of(arms_[safe_].plain), times_of(arm.plain), Pairing::separate_processes);
  }

  Benchmarker& benchmarker_;
  const TuneTarget& target_;
  const ClassifiedSettings& list_;
  TuneResult& tuned_;
  std::vector<MeasuredArm> arms_;
  std::size_t safe_ = 0;  ///< The arm of the safe settings, which is that of the defaults if there are none.
  TrialResults safe_trace_;
  std::vector<Variable> conditional_;
};

}  // namespace

TuneResult evaluate_settings_list(Benchmarker& benchmarker, const TuneTarget& target, const std::vector<Variable>& settings) {
  TuneResult tuned;
  const TrialResults defaults = trace_defaults(benchmarker, target);
  const Seconds process_time = benchmarker.elapsed();
  ClassifiedSettings list;
  tuned.record.tried.reserve(settings.size());
  for (const Variable& setting : settings) {
    auto effect = effect_without_running(target, setting, [&] { return allows_ll128(benchmarker, target); });
    if (effect) {
      tuned.record.tried.push_back(*effect);
      continue;
    }
    const TrialResults trace = benchmarker.measure(config_with(target, {setting}), target.sizes, MeasureMode::trace, setting.name);
    TriedSetting& own = tuned.record.tried.emplace_back(effect_from_traces(target, setting, defaults, trace));
    if (trace.failure && trace.failure->kind == CandidateStatus::refused) list.refused.push_back(setting);
    if (trace.failure) continue;
    list.applied.push_back(setting);
    list.records.push_back(&own);
  }
  ListTiming(benchmarker, target, list, tuned).run(defaults, process_time);
  return tuned;
}

}  // namespace commroof::tuning
