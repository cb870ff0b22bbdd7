#pragma once

// What `tune` found. The result's runs hold the times behind it.

#include <optional>
#include <string>
#include <vector>

#include "plugins/tuner/override.hpp"
#include "result/collective.hpp"
#include "util/units.hpp"

namespace commroof {

/// The chance that an interval of `tune` misses. It makes three independent claims, so this is below 5%.
inline constexpr double kTuneAlpha = 0.02;
inline constexpr double kMinSpeedup = 1.02;

/// The time before over the time after; over several sizes, the geometric mean.
struct Speedup {
  double factor = 1;
  double low = 1;
  double high = 1;

  [[nodiscard]] bool is_gain() const { return low > 1 && factor >= kMinSpeedup; }
  [[nodiscard]] bool is_loss() const { return high < 1 && factor <= 1 / kMinSpeedup; }
};

/// Where a gain comes from, in the order in which they build on each other.
enum class TuneStage : std::uint8_t { environment, rules, application };
constexpr std::array<std::string_view, 3> names_of(TuneStage /*tag*/) {
  return {"environment", "rules", "application"};
}
inline constexpr std::array kTuneStages{TuneStage::environment, TuneStage::rules, TuneStage::application};

/// The arm of the control's runs. The others are named after their lever.
inline constexpr std::string_view kDefaultsArm = "defaults";

struct TunedChange {
  std::string what{};       ///< NAME=VALUE, or words.
  std::string condition{};  ///< Under which it is safe; empty if always.
};

enum class StepStatus : std::uint8_t { confirmed, unconfirmed, nothing_found, skipped };
constexpr std::array<std::string_view, 4> names_of(StepStatus /*tag*/) {
  return {"confirmed", "unconfirmed", "nothing_found", "skipped"};
}

struct TuneStep {
  TuneStage stage = TuneStage::environment;
  StepStatus status = StepStatus::nothing_found;
  std::optional<Speedup> speedup{};  ///< Over the confirmed steps before it.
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

/// Something that the search tried. Its first times are not kept, since the luckiest of many reads too well.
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

/// One line of a list that `--try` judged.
struct TriedSetting {
  std::string setting{};
  SettingEffect effect = SettingEffect::unchanged;
  std::string remark{};
  std::optional<Speedup> speedup{};  ///< Of it alone.
};

/// What the change is worth to a model at one batch.
struct TokenGain {
  int batch = 1;
  Bytes message_bytes = 0;
  double ceiling_before_tok_s = 0;  ///< For one request, from communication alone.
  double ceiling_after_tok_s = 0;
  std::optional<double> observed_tok_s{};  ///< These two of all requests together.
  std::optional<double> expected_tok_s{};
};

/// What settings would gain that are safe only under a condition which the user has not stated.
struct ConditionalGain {
  std::vector<std::string> settings{};    ///< Each NAME=VALUE.
  std::vector<std::string> conditions{};  ///< As `--assume` names them.
  std::string explanation{};
  std::optional<Speedup> speedup{};  ///< On top of the safe settings. Unset if the measurement failed.
  std::string remark{};
};

struct TuneRecord {
  int repeats = 0;  ///< Fresh processes for each arm of the reported measurement.
  /// Of the environment and the rules together, or of a whole list under `--try`.
  std::optional<Speedup> speedup{};
  std::vector<SizeSpeedup> by_size{};
  std::vector<TuneStep> steps{};
  std::vector<TuneRule> rules{};
  std::optional<bool> rules_took_effect{};  ///< By NCCL's log, with the plugin and the rule file loaded.
  std::vector<TuneCandidate> candidates{};
  std::vector<TriedSetting> tried{};
  std::optional<std::string> model{};
  std::vector<TokenGain> tokens{};
  std::vector<std::string> assumed{};          ///< The conditions that the user stated.
  std::vector<ConditionalGain> conditional{};  ///< They are in no other figure.
};

}  // namespace commroof
