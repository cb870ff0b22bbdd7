#include "tuning/try_list.hpp"

#include <algorithm>
#include <span>

#include "tuning/knobs.hpp"
#include "tuning/rounds.hpp"
#include "tuning/setting_verdicts.hpp"

namespace commroof::tuning {
namespace {

using Verdict = TriedSetting::Verdict;

/// The plugin can only choose what NCCL allows, so the log of a pin tells.
bool allows_ll128(Lab& lab, const Goal& goal) {
  Trial trial = goal.sizes.back();
  trial.pin = pinned(Algorithm::ring, Protocol::ll128, 0);
  const Reading trace = lab.measure(goal.setup, {trial}, Pass::trace, "LL128");
  return !trace.failure && trace.points.front().choice.protocol == "LL128";
}

Setup setup_with(const Goal& goal, const std::vector<Variable>& settings) {
  return Knob{.environment = settings}.applied_to(goal.setup);
}

struct SortedList {
  std::vector<Variable> applied{};        ///< Those that work alone.
  std::vector<TriedSetting*> verdicts{};  ///< Theirs.
  std::vector<Variable> refused{};        ///< Alone; one may need another of the list.
};

/// The arm of as much of the list as NCCL accepts, and its trace.
std::pair<MeasuredArm, Reading> whole_list(Lab& lab, const Goal& goal, const SortedList& list, Tuned& tuned) {
  std::vector<Variable> all = list.applied;
  all.insert(all.end(), list.refused.begin(), list.refused.end());
  Reading trace = lab.measure(setup_with(goal, all), goal.sizes, Pass::trace, "the whole list");
  if (trace.failure && !list.refused.empty()) {
    all = list.applied;
    trace = lab.measure(setup_with(goal, all), goal.sizes, Pass::trace, "the rest of the list");
  }
  for (const Variable& setting : std::span(all).subspan(list.applied.size())) {
    TriedSetting& own =
        *std::ranges::find(tuned.record.tried, setting.name + "=" + setting.value, &TriedSetting::setting);
    own = {own.setting, Verdict::changed, "It works only with the rest of the list. Alone: " + own.remark};
  }
  return {{.name = std::string(kListArm), .setup = setup_with(goal, all), .failure = trace.failure}, trace};
}

void time_list(Lab& lab, const Goal& goal, const Reading& defaults, const SortedList& list,
               Seconds process_time, Tuned& tuned) {
  const auto& [applied, verdicts, refused] = list;
  std::vector<MeasuredArm> arms{{std::string(kDefaultsArm), goal.setup}};
  Reading trace;
  if (!applied.empty()) std::tie(arms.emplace_back(), trace) = whole_list(lab, goal, list, tuned);
  // Fewer rounds than this would leave every interval too wide to say anything.
  constexpr int kRoundsWorthHaving = 5;
  const bool times_each = applied.size() > 1 && process_time * kRoundsWorthHaving * (applied.size() + 2) <
                                                    goal.budget - lab.elapsed();
  for (std::size_t i = 0; times_each && i < applied.size(); ++i)
    arms.push_back({verdicts[i]->setting, setup_with(goal, {applied[i]})});
  lab.begin_stage("timing in fresh processes");
  tuned.record.repeats = run_rounds(lab, goal, arms, applied.empty() ? Seconds::zero() : goal.budget);
  tuned.runs = pooled_runs(goal, arms[0], arms[0].plain, kDefaultsArm, defaults);
  const Times before = times_of(arms[0].plain);
  for (std::size_t i = 2; i < arms.size(); ++i) {
    TriedSetting& own = *verdicts[i - 2];
    if (arms[i].failure) {
      own = {own.setting, Verdict::failed, arms[i].failure->message};
    } else {
      own.speedup = speedup_of(before, times_of(arms[i].plain), Pairing::separate_processes, std::nullopt,
                               kTuneAlpha / static_cast<double>(applied.size()));
    }
  }
  if (applied.empty()) return;
  const bool is_alone = arms[1].setup.environment.size() == goal.setup.environment.size() + 1;
  if (arms[1].failure) {
    if (is_alone) *verdicts[0] = {verdicts[0]->setting, Verdict::failed, arms[1].failure->message};
    tuned.has_wrong_results = arms[1].failure->kind == TuneCandidate::Fate::wrong_results;
    tuned.failures.push_back({.message = "with the whole list, " + arms[1].failure->message});
    return;
  }
  tuned.record.speedup = speedup_of(before, times_of(arms[1].plain), Pairing::separate_processes);
  tuned.record.by_size = speedups_by_size(goal, before, times_of(arms[1].plain), Pairing::separate_processes);
  if (is_alone) verdicts[0]->speedup = tuned.record.speedup;
  std::ranges::move(pooled_runs(goal, arms[1], arms[1].plain, kListArm, trace),
                    std::back_inserter(tuned.runs));
}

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
  time_list(lab, goal, defaults, list, process_time, tuned);
  return tuned;
}

}  // namespace commroof::tuning
