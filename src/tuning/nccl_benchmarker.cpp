#include "tuning/nccl_benchmarker.hpp"

#include <algorithm>

#include "util/files.hpp"
#include "util/signals.hpp"

namespace commroof::tuning {
namespace {

Strings worker_arguments(const ProcessConfig& config, const std::vector<Trial>& trials, MeasureMode mode, Datatype datatype) {
  Strings collectives;
  for (const Trial& trial : trials) add_unique(collectives, name_of(trial.collective));
  Strings words{join(collectives, ","),
                "-d",
                std::string(name_of(datatype)),
                "--launch",
                std::string(name_of(config.launch)),
                "-R",
                fmt::format("{}", static_cast<int>(config.registration)),
                "--placement",
                "out_of_place"};
  const auto add = [&](const Strings& more) { words.insert(words.end(), more.begin(), more.end()); };
  for (const Variable& variable : config.environment) add({"--env", variable.name + "=" + variable.value});
  if (std::ranges::any_of(trials, [](const Trial& trial) { return trial.tuner_override != TunerOverride{}; }))
    add({"--env", fmt::format("{}={}", kPluginVariable, plugin_path())});
  if (mode == MeasureMode::trace) {
    add({"--attribute"});
  } else {
    // Processes differ by more than a tighter interval within one would gain.
    add({"--adaptive", "--interval", mode == MeasureMode::coarse ? "100" : "2", "--point-time", "0.03", "--env",
         supervisor::kQuietNccl});
  }
  add({"--trials", encode_trials(trials)});
  return words;
}

/// A wrong result ends a reading as a crash would, so that no time of it is ever used.
void move_points(Result& result, TrialResults& results) {
  for (Run& run : result.runs) {
    for (const Point& point : run.points) {
      if (point.first_wrong) {
        results.failure = {CandidateStatus::wrong_results, describe_mismatch(run, point) + "."};
        return;
      }
      results.points.push_back(point);
    }
    run.points.clear();
    results.runs.push_back(std::move(run));
  }
}

}  // namespace

std::string plugin_path() {
  const std::string path = companion_path("libnccl-tuner-commroof.so");
  if (!file_exists(path))
    throw MeasurementError(fmt::format("the tuner plugin {} is missing. Build it, or copy it there.", path));
  return path;
}

TrialResults NcclBenchmarker::measure(const ProcessConfig& config, const std::vector<Trial>& trials, MeasureMode mode,
                         const std::string& name) {
  const Seconds start = elapsed();
  context_.on_progress(
      {stage_, name, std::min(start / budget_, 1.0), std::max(budget_ - start, Seconds::zero())});
  Result result;
  supervisor::JobResult outcome = supervisor::run_bench(
      context_, fmt::format("{:03}-{}", ++processes_, letters_and_digits(name).substr(0, 40)),
      worker_arguments(config, trials, mode, datatype_),
      [&](const Record& record) { apply_record(record, result); });
  if (was_interrupted()) throw MeasurementError("it was interrupted.", Failure::Kind::interrupted);
  if (outcome.failure && outcome.is_fatal()) throw Error(*outcome.failure);
  TrialResults results{.logged = std::move(outcome.logged)};
  if (outcome.failure) {
    const bool is_refused = outcome.failure->kind() == Failure::Kind::unsupported;
    results.failure = {is_refused ? CandidateStatus::refused : CandidateStatus::failed,
                       outcome.failure->what(), outcome.failure->failure()};
  }
  move_points(result, results);
  if (!results.failure && results.points.size() != trials.size())
    results.failure = {CandidateStatus::refused, "the largest size does not fit in the GPUs' memory."};
  // The first process shows how long a healthy one takes, and a hung candidate should not cost much more.
  if (processes_ == 1) context_.timeout = std::min(context_.timeout, Seconds(5) + (3 * (elapsed() - start)));
  return results;
}

}  // namespace commroof::tuning
