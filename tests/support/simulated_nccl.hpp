#pragma once

#include <functional>
#include <random>

#include "tuning/tune.hpp"

namespace commroof::test {

/// This made-up NCCL has 8 channels, and its times vary as real ones do: by process, by point, and with
/// spikes.
class SimulatedNccl final : public tuning::Benchmarker {
 public:
  explicit SimulatedNccl(unsigned seed) : random_(seed) {}

  tuning::TrialResults measure(const tuning::ProcessConfig& config, const std::vector<Trial>& trials,
                               tuning::MeasureMode mode, const std::string& name) override;
  void begin_stage(const std::string& stage) override { stage_ = stage; }
  [[nodiscard]] Seconds elapsed() const override { return elapsed_; }

  [[nodiscard]] const std::string& stage() const { return stage_; }
  tuning::TuneResult tune(const tuning::TuneTarget& target);

  /// It gives the factor by which a configuration changes the time.
  std::function<double(const tuning::ProcessConfig&, Bytes, const Choice&)> effect = [](auto&&...) {
    return 1.0;
  };
  std::function<std::optional<tuning::CandidateFailure>(const tuning::ProcessConfig&, const Choice&)> fault =
      [](auto&&...) { return std::nullopt; };
  double drift = 0.03;     ///< Processes differ by this much, and a third of them are 10% slower still.
  double scatter = 0.015;  ///< The points of one process differ by this much.
  bool allows_ll128 = true;
  bool follows_rule_file = true;
  bool has_other_tuner = false;
  int logged_nodes = 1;
  Seconds start_up{2.7};

 private:
  [[nodiscard]] Choice choice_for(const tuning::ProcessConfig& config, const Trial& trial) const;

  std::vector<TuneRule> installed_;
  std::mt19937 random_;
  Seconds elapsed_{};
  std::string stage_;
};

/// The target is an all-reduce under graphs on four GPUs, from 16 KiB to 16 MiB in factors of four, with a
/// budget of three minutes. It assumes no-graph-mixing.
tuning::TuneTarget simulated_target();

std::optional<std::string> setting_in(const tuning::ProcessConfig& config, std::string_view name);

Result result_of_tuning(const tuning::TuneResult& tuned);
/// Returns the summary as a terminal shows it, but unwrapped.
std::string summary_of_tuning(const tuning::TuneResult& tuned);

}  // namespace commroof::test
