#pragma once

#include <functional>
#include <random>

#include "tuning/tune.hpp"

namespace commroof::test {

/// A made-up NCCL with 8 channels, whose times vary as real ones do: by process, by point, and with spikes.
class SimulatedLab final : public tuning::Lab {
 public:
  explicit SimulatedLab(unsigned seed) : random_(seed) {}

  tuning::Reading measure(const tuning::Setup& setup, const std::vector<Trial>& trials, tuning::Pass pass,
                          const std::string& name) override;
  void begin_stage(const std::string& stage) override { stage_ = stage; }
  [[nodiscard]] Seconds elapsed() const override { return elapsed_; }

  [[nodiscard]] const std::string& stage() const { return stage_; }
  tuning::Tuned tune(const tuning::Goal& goal);

  /// What a configuration multiplies the time by.
  std::function<double(const tuning::Setup&, Bytes, const Choice&)> effect = [](auto&&...) { return 1.0; };
  std::function<std::optional<tuning::Rejection>(const tuning::Setup&, const Choice&)> fault = [](auto&&...) {
    return std::nullopt;
  };
  double drift = 0.03;     ///< Between processes, beside a state that is 10% slower.
  double scatter = 0.015;  ///< Between the points of one process.
  bool allows_ll128 = true;
  bool follows_rule_file = true;
  bool has_other_tuner = false;
  int logged_nodes = 1;
  Seconds start_up{2.7};

 private:
  [[nodiscard]] Choice choice_for(const tuning::Setup& setup, const Trial& trial) const;

  std::vector<TuneRule> installed_;
  std::mt19937 random_;
  Seconds elapsed_{};
  std::string stage_;
};

/// Graph all-reduce on four GPUs, from 16 KiB to 16 MiB in factors of four, for three minutes. The
/// application is said not to mix graphs.
tuning::Goal simulated_goal();

std::optional<std::string> setting_in(const tuning::Setup& setup, std::string_view name);

Result result_of_tuning(const tuning::Tuned& tuned);
/// As a terminal shows it, unwrapped.
std::string summary_of_tuning(const tuning::Tuned& tuned);

}  // namespace commroof::test
