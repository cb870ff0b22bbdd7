#include "support/simulated_nccl.hpp"

#include <algorithm>
#include <cmath>

#include "support/summary.hpp"

namespace commroof::test {

std::optional<std::string> setting_in(const tuning::ProcessConfig& config, std::string_view name) {
  const auto found = std::ranges::find(config.environment, name, &Variable::name);
  return found == config.environment.end() ? std::nullopt : std::optional(found->value);
}

Choice SimulatedNccl::choice_for(const tuning::ProcessConfig& config, const Trial& trial) const {
  TunerOverride forced = trial.tuner_override;
  for (const TuneRule& rule : installed_) {
    if (trial.tuner_override.kind == TunerOverride::Kind::rules_decide && follows_rule_file &&
        rule.from_bytes <= trial.bytes && trial.bytes <= rule.to_bytes)
      forced = force_algorithm(rule.algorithm, rule.protocol, rule.channels);
  }
  const int max_channels = std::min(parse_count(setting_in(config, "NCCL_MAX_CTAS").value_or("8")).value(),
                                    static_cast<int>(trial.bytes / (4 * kKiB)));
  if (forced.kind == TunerOverride::Kind::forced && forced.algorithm <= TunerAlgorithm::ring &&
      (allows_ll128 || forced.protocol != Protocol::ll128))
    return {uppercase(name_of(forced.algorithm)), uppercase(name_of(forced.protocol)),
            std::min<int>(forced.channels, max_channels)};
  return {"RING", uppercase(setting_in(config, "NCCL_PROTO").value_or(trial.bytes < kMiB ? "LL" : "Simple")),
          std::max(max_channels / 2, 1)};
}

tuning::TrialResults SimulatedNccl::measure(const tuning::ProcessConfig& config,
                                            const std::vector<Trial>& trials, tuning::MeasureMode mode,
                                            const std::string& /*name*/) {
  std::normal_distribution<double> normal;
  const double of_process = std::exp(drift * normal(random_)) * (drift > 0 && random_() % 3 == 0 ? 1.1 : 1);
  tuning::TrialResults results{.runs = {{.collective = Collective::all_reduce,
                                         .ranks = 4,
                                         .nodes = 1,
                                         .launch = config.launch,
                                         .medium = Medium::gpus,
                                         .library = {"NCCL", "2.30.7"},
                                         .complete = true}}};
  for (const Variable& variable : config.environment) {
    if (!contains(variable.name, "TYPO")) results.logged.settings.push_back({variable.name, variable.value});
  }
  if (has_other_tuner) results.logged.clues = {{Clue::Kind::tuner_plugin}};
  elapsed_ += start_up;
  results.logged.ranks = 4;
  results.logged.nodes = logged_nodes;
  for (const Trial& trial : trials) {
    const Choice choice = choice_for(config, trial);
    results.failure = fault(config, choice);
    if (results.failure) break;
    const double noise = std::exp(scatter * normal(random_)) * (random_() % 100 == 0 ? 1.5 : 1);
    const double time_us = (10 + (static_cast<double>(trial.bytes) / 1e5)) *
                           effect(config, trial.bytes, choice) * of_process * noise;
    results.points.push_back({.bytes = trial.bytes,
                              .time_us = time_us,
                              .choice = mode == tuning::MeasureMode::trace ? choice : Choice{},
                              .wrong = 0});
    elapsed_ += Seconds(mode == tuning::MeasureMode::trace ? 0.001 : 0.02);
  }
  return results;
}

tuning::TuneResult SimulatedNccl::tune(const tuning::TuneTarget& target) {
  return tuning::tune(*this, target, [this](const std::string& text) {
    for (const std::string_view line : split(text, '\n')) {
      const auto words = split_words(line);
      if (words.size() != 8 || line.starts_with('#') || parse_count(words[2]) != logged_nodes) continue;
      const auto bytes = [](std::string_view word) {
        return static_cast<Bytes>(parse_integer(word).value());
      };
      installed_.push_back({Collective::all_reduce, bytes(words[3]), bytes(words[4]),
                            parse_name<TunerAlgorithm>(words[5]).value(),
                            parse_name<Protocol>(words[6]).value(), parse_count(words[7]).value()});
    }
    return std::vector<Variable>{{kPluginVariable, "/plugin.so"}, {kRulesVariable, "/it's/rules.txt"}};
  });
}

tuning::TuneTarget simulated_target() {
  tuning::TuneTarget target{.config = {.launch = Launch::graph},
                            .budget = Seconds(180),
                            .ranks = 4,
                            .has_nvlink = true,
                            .assumed = {tuning::Condition::no_graph_mixing}};
  for (Bytes bytes = 16 * kKiB; bytes <= 16 * kMiB; bytes *= 4)
    target.sizes.push_back({Collective::all_reduce, bytes});
  return target;
}

Result result_of_tuning(const tuning::TuneResult& tuned) {
  return {.created_by = "commroof", .failures = tuned.failures, .runs = tuned.runs, .tune = tuned.record};
}

std::string summary_of_tuning(const tuning::TuneResult& tuned) { return summary_of(result_of_tuning(tuned)); }

}  // namespace commroof::test
