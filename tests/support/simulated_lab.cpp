#include "support/simulated_lab.hpp"

#include <algorithm>
#include <cmath>

#include "diagnosis/finding.hpp"
#include "report/report.hpp"
#include "support/process.hpp"

namespace commroof::test {

std::optional<std::string> setting_in(const tuning::Setup& setup, std::string_view name) {
  const auto found = std::ranges::find(setup.environment, name, &Variable::name);
  return found == setup.environment.end() ? std::nullopt : std::optional(found->value);
}

Choice SimulatedLab::choice_for(const tuning::Setup& setup, const Trial& trial) const {
  TunerOverride pin = trial.pin;
  for (const TuneRule& rule : installed_) {
    if (trial.pin.kind == TunerOverride::Kind::rules_decide && follows_rule_file &&
        rule.from_bytes <= trial.bytes && trial.bytes <= rule.to_bytes)
      pin = force_algorithm(rule.algorithm, rule.protocol, rule.channels);
  }
  const int most = std::min(parse_count(setting_in(setup, "NCCL_MAX_CTAS").value_or("8")).value(),
                            static_cast<int>(trial.bytes / (4 * kKiB)));
  if (pin.kind == TunerOverride::Kind::forced && pin.algorithm <= Algorithm::ring &&
      (allows_ll128 || pin.protocol != Protocol::ll128))
    return {uppercase(name_of(pin.algorithm)), uppercase(name_of(pin.protocol)),
            std::min<int>(pin.channels, most)};
  return {"RING", uppercase(setting_in(setup, "NCCL_PROTO").value_or(trial.bytes < kMiB ? "LL" : "Simple")),
          std::max(most / 2, 1)};
}

tuning::Reading SimulatedLab::measure(const tuning::Setup& setup, const std::vector<Trial>& trials,
                                      tuning::Pass pass, const std::string& /*name*/) {
  std::normal_distribution<double> normal;
  const double of_process = std::exp(drift * normal(random_)) * (drift > 0 && random_() % 3 == 0 ? 1.1 : 1);
  tuning::Reading reading{.runs = {{.collective = Collective::all_reduce,
                                    .ranks = 4,
                                    .nodes = 1,
                                    .launch = setup.launch,
                                    .medium = Medium::gpus,
                                    .library = {"NCCL", "2.30.7"},
                                    .complete = true}}};
  for (const Variable& variable : setup.environment) {
    if (!contains(variable.name, "TYPO")) reading.logged.settings.push_back({variable.name, variable.value});
  }
  if (has_other_tuner) reading.logged.clues = {{Clue::Kind::tuner_plugin}};
  elapsed_ += start_up;
  reading.logged.ranks = 4;
  reading.logged.nodes = logged_nodes;
  for (const Trial& trial : trials) {
    const Choice choice = choice_for(setup, trial);
    reading.failure = fault(setup, choice);
    if (reading.failure) break;
    const double noise = std::exp(scatter * normal(random_)) * (random_() % 100 == 0 ? 1.5 : 1);
    const double time_us = (10 + (static_cast<double>(trial.bytes) / 1e5)) *
                           effect(setup, trial.bytes, choice) * of_process * noise;
    reading.points.push_back({.bytes = trial.bytes,
                              .time_us = time_us,
                              .choice = pass == tuning::Pass::trace ? choice : Choice{},
                              .wrong = 0});
    elapsed_ += Seconds(pass == tuning::Pass::trace ? 0.001 : 0.02);
  }
  return reading;
}

tuning::Tuned SimulatedLab::tune(const tuning::Goal& goal) {
  return tuning::tune(*this, goal, [this](const std::string& text) {
    for (const std::string_view line : split(text, '\n')) {
      const auto words = split_words(line);
      if (words.size() != 8 || line.starts_with('#') || parse_count(words[2]) != logged_nodes) continue;
      const auto bytes = [](std::string_view word) {
        return static_cast<Bytes>(parse_integer(word).value());
      };
      installed_.push_back({Collective::all_reduce, bytes(words[3]), bytes(words[4]),
                            parse_name<Algorithm>(words[5]).value(), parse_name<Protocol>(words[6]).value(),
                            parse_count(words[7]).value()});
    }
    return std::vector<Variable>{{kPluginVariable, "/plugin.so"}, {kRulesVariable, "/it's/rules.txt"}};
  });
}

tuning::Goal simulated_goal() {
  tuning::Goal goal{.setup = {.launch = Launch::graph},
                    .budget = Seconds(180),
                    .ranks = 4,
                    .has_nvlink = true,
                    .assumed = {tuning::Condition::no_graph_mixing}};
  for (Bytes bytes = 16 * kKiB; bytes <= 16 * kMiB; bytes *= 4)
    goal.sizes.push_back({Collective::all_reduce, bytes});
  return goal;
}

Result result_of_tuning(const tuning::Tuned& tuned) {
  return {.created_by = "commroof", .failures = tuned.failures, .runs = tuned.runs, .tune = tuned.record};
}

std::string summary_of_tuning(const tuning::Tuned& tuned) {
  const Result result = result_of_tuning(tuned);
  return unwrapped(render::render_terminal(report::build_summary(result, diagnosis::diagnose(result)), {}));
}

}  // namespace commroof::test
