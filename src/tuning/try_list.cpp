#include "tuning/try_list.hpp"

#include <algorithm>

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

void time_list(Lab& lab, const Goal& goal, const Reading& defaults, const std::vector<Variable>& applied,
               const std::vector<TriedSetting*>& verdicts, Seconds process_time, Tuned& tuned) {
  std::vector<MeasuredArm> arms{{std::string(kDefaultsArm), goal.setup}};
  const Reading trace =
      applied.empty() ? defaults
                      : lab.measure(setup_with(goal, applied), goal.sizes, Pass::trace, "the whole list");
  if (!applied.empty())
    arms.push_back({std::string(kListArm), setup_with(goal, applied), {}, {}, {}, {}, trace.failure});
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
  if (arms[1].failure) {
    tuned.failures.push_back("with the whole list, " + arms[1].failure->message);
    return;
  }
  tuned.record.speedup = speedup_of(before, times_of(arms[1].plain), Pairing::separate_processes);
  tuned.record.by_size = speedups_by_size(goal, before, times_of(arms[1].plain), Pairing::separate_processes);
  if (applied.size() == 1) verdicts[0]->speedup = tuned.record.speedup;
  std::ranges::move(pooled_runs(goal, arms[1], arms[1].plain, kListArm, trace),
                    std::back_inserter(tuned.runs));
}

}  // namespace

Tuned try_list(Lab& lab, const Goal& goal, const std::vector<Variable>& settings) {
  Tuned tuned;
  const Reading defaults = trace_defaults(lab, goal);
  const Seconds process_time = lab.elapsed();
  std::vector<Variable> applied;
  std::vector<TriedSetting*> verdicts;
  tuned.record.tried.reserve(settings.size());
  for (const Variable& setting : settings) {
    auto verdict = verdict_without_trying(goal, setting, [&] { return allows_ll128(lab, goal); });
    if (verdict) {
      tuned.record.tried.push_back(*verdict);
      continue;
    }
    const Reading trace = lab.measure(setup_with(goal, {setting}), goal.sizes, Pass::trace, setting.name);
    TriedSetting& own = tuned.record.tried.emplace_back(verdict_from_traces(goal, setting, defaults, trace));
    if (trace.failure) continue;
    applied.push_back(setting);
    verdicts.push_back(&own);
  }
  time_list(lab, goal, defaults, applied, verdicts, process_time, tuned);
  return tuned;
}

}  // namespace commroof::tuning
