#include "tuning/nccl_lab.hpp"

#include <algorithm>

#include "util/files.hpp"
#include "util/signals.hpp"

namespace commroof::tuning {
namespace {

Strings worker_arguments(const Setup& setup, const std::vector<Trial>& trials, Pass pass, Datatype datatype) {
  Strings collectives;
  for (const Trial& trial : trials) add_unique(collectives, name_of(trial.collective));
  Strings words{join(collectives, ","),
                "-d",
                std::string(name_of(datatype)),
                "--launch",
                std::string(name_of(setup.launch)),
                "-R",
                fmt::format("{}", static_cast<int>(setup.registration)),
                "--placement",
                "out_of_place"};
  const auto add = [&](const Strings& more) { words.insert(words.end(), more.begin(), more.end()); };
  for (const Variable& variable : setup.environment) add({"--env", variable.name + "=" + variable.value});
  if (std::ranges::any_of(trials, [](const Trial& trial) { return trial.pin != TunerOverride{}; }))
    add({"--env", fmt::format("{}={}", kPluginVariable, plugin_path())});
  if (pass == Pass::trace) {
    add({"--attribute"});
  } else {
    // Processes differ by more than a tighter interval within one would gain.
    add({"--adaptive", "--interval", pass == Pass::rough ? "100" : "2", "--point-time", "0.03", "--env",
         supervisor::kQuietNccl});
  }
  add({"--trials", encode_trials(trials)});
  return words;
}

/// A wrong result ends a reading as a crash would, so that no time of it is ever used.
void take_points(Result& result, Reading& reading) {
  for (Run& run : result.runs) {
    for (const Point& point : run.points) {
      if (point.first_wrong) {
        reading.failure = {TuneCandidate::Fate::wrong_results, describe_mismatch(run, point) + "."};
        return;
      }
      reading.points.push_back(point);
    }
    run.points.clear();
    reading.runs.push_back(std::move(run));
  }
}

}  // namespace

std::string plugin_path() {
  const std::string path = companion_path("libnccl-tuner-commroof.so");
  if (!file_exists(path))
    throw MeasurementError(fmt::format("the tuner plugin {} is missing. Build it, or copy it there.", path));
  return path;
}

Reading NcclLab::measure(const Setup& setup, const std::vector<Trial>& trials, Pass pass,
                         const std::string& name) {
  const Seconds start = elapsed();
  session_.on_progress(
      {stage_, name, std::min(start / budget_, 1.0), std::max(budget_ - start, Seconds::zero())});
  Result result;
  supervisor::ArmOutcome outcome = supervisor::run_arm(
      session_, fmt::format("{:03}-{}", ++processes_, letters_and_digits(name).substr(0, 40)),
      worker_arguments(setup, trials, pass, datatype_),
      [&](const Record& record) { apply_record(record, result); });
  if (was_interrupted()) throw MeasurementError("it was interrupted.", Failure::Kind::interrupted);
  if (outcome.failure && outcome.ends_the_session()) throw Error(*outcome.failure);
  Reading reading{.logged = std::move(outcome.logged)};
  if (outcome.failure) {
    const bool is_refused = outcome.failure->kind() == Failure::Kind::unsupported;
    reading.failure = {is_refused ? TuneCandidate::Fate::refused : TuneCandidate::Fate::failed,
                       outcome.failure->what(), outcome.failure->failure()};
  }
  take_points(result, reading);
  if (!reading.failure && reading.points.size() != trials.size())
    reading.failure = {TuneCandidate::Fate::refused, "the largest size does not fit in the GPUs' memory."};
  // The first process shows how long a healthy one takes, and a hung candidate should not cost much more.
  if (processes_ == 1) session_.timeout = std::min(session_.timeout, Seconds(5) + (3 * (elapsed() - start)));
  return reading;
}

}  // namespace commroof::tuning
