#include "tuning/list_evaluation.hpp"

#include <algorithm>
#include <span>

#include "tuning/search/interleaved_rounds.hpp"
#include "tuning/setting_effects.hpp"

namespace commroof::tuning {
namespace {

constexpr const char* kListArm = "list";

/// Times the defaults, the safe part of the list, the whole list if that is more, and each setting alone.
class ListEvaluation {
 public:
  ListEvaluation(Benchmarker& benchmarker, const TuneTarget& target)
      : benchmarker_(benchmarker), target_(target) {}

  TuneResult run(const std::vector<Variable>& settings) {
    const TrialResults defaults = trace_defaults(benchmarker_, target_);
    const Seconds process_time = benchmarker_.elapsed();
    tuned_.record.tried.reserve(settings.size());
    for (const Variable& setting : settings) trace_alone(setting, defaults);
    arms_.push_back({std::string(kDefaultsArm), target_.config});
    if (!applied_.empty()) add_list_arms();
    const std::size_t first_single = arms_.size();
    const std::size_t count = applied_.size();
    // Fewer rounds than this would leave every interval too wide to say anything.
    constexpr int kMinUsefulRounds = 5;
    const bool times_each = count > 1 && process_time * kMinUsefulRounds * (count + first_single) <
                                             target_.budget - benchmarker_.elapsed();
    for (std::size_t i = 0; times_each && i < count; ++i)
      arms_.push_back({applied_[i].assignment(), target_.config.with({applied_[i]})});
    benchmarker_.begin_stage("timing the settings in fresh processes");
    tuned_.record.repeats =
        run_rounds(benchmarker_, target_, arms_, count == 0 ? Seconds::zero() : target_.budget);
    add_pooled_runs(target_, arms_[0], arms_[0].plain, kDefaultsArm, defaults, tuned_.runs);
    for (std::size_t i = first_single; i < arms_.size(); ++i) record_single(i - first_single, arms_[i]);
    if (first_single == 2 && arms_[1].config.environment.size() == target_.config.environment.size() + 1)
      record_single(0, arms_[1]);
    if (safe_ > 0) record_safe_part(arms_[safe_]);
    if (!conditional_.empty()) record_conditional_part(arms_[safe_ + 1]);
    return std::move(tuned_);
  }

 private:
  TrialResults trace_with(const std::vector<Variable>& settings, const std::string& name) {
    return benchmarker_.measure(target_.config.with(settings), target_.sizes, MeasureMode::trace, name);
  }

  /// The plugin can force only what NCCL allows, so the trace of a forced LL128 gives the answer.
  bool allows_ll128() {
    Trial trial = target_.sizes.back();
    trial.tuner_override = force_algorithm(TunerAlgorithm::ring, Protocol::ll128, 0);
    const TrialResults trace = benchmarker_.measure(target_.config, {trial}, MeasureMode::trace, "LL128");
    return !trace.failure && protocol_of(trace.points.front().choice) == Protocol::ll128;
  }

  void trace_alone(const Variable& setting, const TrialResults& defaults) {
    if (const auto effect = effect_without_running(target_, setting, [&] { return allows_ll128(); })) {
      tuned_.record.tried.push_back(*effect);
      return;
    }
    const TrialResults trace = trace_with({setting}, setting.name);
    tuned_.record.tried.push_back(effect_from_traces(target_, setting, defaults, trace));
    if (trace.failure && trace.failure->kind == CandidateStatus::refused) refused_.push_back(setting);
    if (trace.failure) return;
    applied_.push_back(setting);
    entries_.push_back(&tuned_.record.tried.back());
  }

  [[nodiscard]] std::vector<Variable> filter(bool is_conditional, std::vector<Variable> settings) const {
    std::erase_if(settings, [&](const Variable& setting) {
      return needs_unstated_condition(setting, target_.assumed) != is_conditional;
    });
    return settings;
  }

  /// Adds an arm with the settings, and with the refused ones too if NCCL accepts them in that company.
  TrialResults add_arm(const std::string& name, std::vector<Variable>& settings,
                       const std::vector<Variable>& refused) {
    const std::size_t accepted = settings.size();
    settings.insert(settings.end(), refused.begin(), refused.end());
    TrialResults trace = trace_with(settings, name);
    if (trace.failure && !refused.empty()) {
      settings.resize(accepted);
      trace = trace_with(settings, "the rest of the list");
    }
    for (const Variable& setting : std::span(settings).subspan(accepted)) {
      TriedSetting& own =
          *std::ranges::find(tuned_.record.tried, setting.assignment(), &TriedSetting::setting);
      if (own.effect == SettingEffect::failed)
        own = {own.setting, SettingEffect::changed,
               "It works only with the rest of the list, and fails alone: " + own.remark};
    }
    arms_.push_back({.name = name, .config = target_.config.with(settings), .failure = trace.failure});
    return trace;
  }

  void add_list_arms() {
    if (std::vector<Variable> safe = filter(false, applied_); !safe.empty()) {
      safe_ = arms_.size();
      safe_trace_ = add_arm(kListArm, safe, filter(false, refused_));
    }
    if (filter(true, applied_).empty() && filter(true, refused_).empty()) return;
    std::vector<Variable> all = applied_;
    add_arm("with the conditional settings", all, refused_);
    conditional_ = filter(true, all);
    if (conditional_.empty()) arms_.pop_back();
  }

  void record_single(std::size_t setting, const MeasuredArm& arm) {
    TriedSetting& own = *entries_[setting];
    if (arm.failure) {
      own = {own.setting, SettingEffect::failed, arm.failure->message};
      return;
    }
    own.speedup = speedup_of(target_.mix, arms_[0].plain, arm.plain, Pairing::separate_processes,
                             std::nullopt, kTuneAlpha / static_cast<double>(applied_.size()));
  }

  void record_failure(const CandidateFailure& failure, std::string_view part) {
    tuned_.has_wrong_results = tuned_.has_wrong_results || failure.kind == CandidateStatus::wrong_results;
    tuned_.failures.push_back(failure.with_context(fmt::format("with the {} list, ", part)));
  }

  void record_safe_part(const MeasuredArm& arm) {
    if (arm.failure) {
      record_failure(*arm.failure, conditional_.empty() ? "whole" : "safe part of the");
      return;
    }
    record_speedups(target_, arms_[0].plain, arm.plain, Pairing::separate_processes, tuned_.record);
    add_pooled_runs(target_, arm, arm.plain, kListArm, safe_trace_, tuned_.runs);
  }

  void record_conditional_part(const MeasuredArm& arm) {
    ConditionalGain& gain = tuned_.record.conditional.emplace_back(conditional_gain_of(conditional_));
    if (arm.failure) record_failure(*arm.failure, "whole");
    if (arm.failure || arms_[safe_].failure) return;
    gain.speedup = speedup_of(target_.mix, arms_[safe_].plain, arm.plain);
    gain.step_gain = step_gain_of(target_.mix, arms_[safe_].plain, arm.plain);
  }

  Benchmarker& benchmarker_;
  const TuneTarget& target_;
  TuneResult tuned_;
  std::vector<Variable> applied_;       ///< These settings work alone.
  std::vector<TriedSetting*> entries_;  ///< There is one for each applied setting.
  std::vector<Variable> refused_;       ///< NCCL refuses these alone, but one may need another setting.
  std::vector<Variable> conditional_;
  std::vector<MeasuredArm> arms_;
  std::size_t safe_ = 0;  ///< This is the safe settings' arm, or the defaults' if there are none.
  TrialResults safe_trace_;
};

}  // namespace

TuneResult evaluate_settings_list(Benchmarker& benchmarker, const TuneTarget& target,
                                  const std::vector<Variable>& settings) {
  return ListEvaluation(benchmarker, target).run(settings);
}

}  // namespace commroof::tuning
