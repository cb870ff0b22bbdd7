#pragma once

// These types record what `tune` found. The result's runs hold the times behind them.

#include <optional>
#include <string>
#include <vector>

#include "plugins/tuner/override.hpp"
#include "result/collective.hpp"
#include "util/units.hpp"

namespace commroof {

/// `tune` makes three independent claims, so each interval's significance level is below 5%.
inline constexpr double kTuneAlpha = 0.02;
inline constexpr double kMinSpeedup = 1.02;

/// A speedup is the time before divided by the time after. Several sizes give their geometric mean.
struct Speedup {
  double factor = 1;
  double low = 1;
  double high = 1;

  [[nodiscard]] bool is_gain() const { return low > 1 && factor >= kMinSpeedup; }
  [[nodiscard]] bool is_loss() const { return high < 1 && factor <= 1 / kMinSpeedup; }
};

/// Each stage is searched on top of the winners of the stages before it.
enum class TuneStage : std::uint8_t { environment, rules, application };
constexpr std::array<std::string_view, 3> names_of(TuneStage /*tag*/) {
  return {"environment", "rules", "application"};
}
inline constexpr std::array kTuneStages{TuneStage::environment, TuneStage::rules, TuneStage::application};

/// The baseline's runs have this arm name. The others are named after their stage.
inline constexpr std::string_view kDefaultsArm = "defaults";

struct TunedChange {
  std::string what{};       ///< It is NAME=VALUE, or a sentence.
  std::string condition{};  ///< It says when the change is safe or what it costs, and may be empty.
};

enum class StepStatus : std::uint8_t { confirmed, unconfirmed, nothing_found, skipped };
constexpr std::array<std::string_view, 4> names_of(StepStatus /*tag*/) {
  return {"confirmed", "unconfirmed", "nothing_found", "skipped"};
}

struct TuneStep {
  TuneStage stage = TuneStage::environment;
  StepStatus status = StepStatus::nothing_found;
  std::optional<Speedup> speedup{};  ///< It is relative to the confirmed steps before this one.
  std::vector<TunedChange> changes{};
  std::string remark{};
  double search_s = 0;
};

struct TuneRule {
  Collective collective = Collective::all_reduce;
  Bytes from_bytes = 0;
  Bytes to_bytes = 0;
  TunerAlgorithm algorithm = TunerAlgorithm::ring;
  Protocol protocol = Protocol::simple;
  int channels = 0;
};

enum class CandidateStatus : std::uint8_t { chosen, dropped, refused, failed, wrong_results, untried };
constexpr std::array<std::string_view, 6> names_of(CandidateStatus /*tag*/) {
  return {"chosen", "dropped", "refused", "failed", "wrong_results", "untried"};
}

/// A candidate's times from the search are not kept, since the best of many is biased.
struct TuneCandidate {
  TuneStage stage = TuneStage::environment;
  std::string name{};
  CandidateStatus status = CandidateStatus::untried;
  std::string remark{};
};

struct SizeSpeedup {
  Collective collective = Collective::all_reduce;
  Bytes bytes = 0;
  Speedup speedup{};
};

enum class SettingEffect : std::uint8_t {
  changed,
  unchanged,
  unread,
  outside_nccl,
  not_judgeable,
  not_applied,
  failed
};
constexpr std::array<std::string_view, 7> names_of(SettingEffect /*tag*/) {
  return {"changed", "unchanged", "unread", "outside_nccl", "not_judgeable", "not_applied", "failed"};
}

/// This is one setting of the list that `--try` evaluated.
struct TriedSetting {
  std::string setting{};
  SettingEffect effect = SettingEffect::unchanged;
  std::string remark{};
  std::optional<Speedup> speedup{};  ///< It is measured without the rest of the list.
};

/// The ceilings are for one request and count only communication. The other rates are for the whole batch.
struct TokenGain {
  int batch = 1;
  Bytes message_bytes = 0;
  double ceiling_before_tok_s = 0;
  double ceiling_after_tok_s = 0;
  std::optional<double> observed_tok_s{};
  std::optional<double> expected_tok_s{};
};

/// What a step of the job under `--from` is estimated to save, with its interval. A loss is negative.
struct StepGain {
  double saved_us = 0;
  double low_us = 0;
  double high_us = 0;
};

/// One size that was tuned for a job. The figures are for the average rank in one step.
struct TunedCall {
  Collective collective = Collective::all_reduce;
  Bytes bytes = 0;
  double weight = 0;  ///< The weights add up to 1.
  double calls = 0;
  double transfer_us = 0;
  std::optional<double> exposed_us{};
};

enum class Weighting : std::uint8_t { exposed_time, transfer_time, calls_and_sizes };
constexpr std::array<std::string_view, 3> names_of(Weighting /*tag*/) {
  return {"exposed_time", "transfer_time", "calls_and_sizes"};
}

struct TunedJob {
  std::string name{};
  double step_us = 0;
  bool has_steps = false;  ///< If not, the whole trace counts as one step.
  Weighting weighting = Weighting::exposed_time;
  std::vector<TunedCall> calls{};
  std::vector<std::string> left_out{};
  std::optional<std::string> why_no_estimate{};  ///< It completes a sentence after "because".
};

/// These settings are safe only under a condition that the user has not stated with `--assume`.
struct ConditionalGain {
  std::vector<std::string> settings{};
  std::vector<std::string> conditions{};
  std::string explanation{};
  std::optional<Speedup> speedup{};  ///< It is relative to the safe settings, and unset after a failure.
  std::string remark{};
  std::optional<StepGain> step_gain{};
};

struct TuneRecord {
  int repeats = 0;  ///< Each arm of the reported measurement ran in this many fresh processes.
  /// This is the gain of the environment and the rules together, or of a whole list under `--try`.
  std::optional<Speedup> speedup{};
  std::vector<SizeSpeedup> by_size{};
  std::vector<TuneStep> steps{};
  std::vector<TuneRule> rules{};
  std::optional<bool> rules_took_effect{};  ///< It is read from NCCL's log, with the rule file loaded.
  std::vector<TuneCandidate> candidates{};
  std::vector<TriedSetting> tried{};
  std::optional<std::string> model{};
  std::vector<TokenGain> tokens{};
  std::vector<std::string> assumed{};
  std::vector<ConditionalGain> conditional{};  ///< No other figure includes them.
  std::optional<TunedJob> job{};
  std::optional<StepGain> step_gain{};  ///< It comes from the same times as `speedup`.
};

}  // namespace commroof
