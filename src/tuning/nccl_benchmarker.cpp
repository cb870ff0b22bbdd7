#include "tuning/nccl_benchmarker.hpp"

#include <algorithm>

#include "util/signals.hpp"

namespace commroof::tuning {
namespace {

supervisor::BenchRequest trial_request(const ProcessConfig& config, const std::vector<Trial>& trials,
                                       MeasureMode mode, Datatype datatype) {
  supervisor::BenchRequest request{.collectives = {trials.front().collective},
                                   .trials = trials,
                                   .datatype = datatype,
                                   .launches = {config.launch},
                                   .placement = Placement::out_of_place,
                                   .registration = config.registration,
                                   .environment = config.environment,
                                   .is_trace = mode == MeasureMode::trace};
  for (const Trial& trial : trials) {
    if (trial.collective != request.collectives.back()) request.collectives.push_back(trial.collective);
  }
  if (std::ranges::any_of(trials, &TunerOverride::is_set, &Trial::tuner_override))
    request.environment.push_back({kPluginVariable, tuner_plugin_path()});
  if (request.is_trace) return request;
  // A tighter interval within one process would gain little, since processes differ by more.
  request.adaptive = {.interval_percent = mode == MeasureMode::coarse ? 100.0 : 2.0, .point_time_s = 0.03};
  request.silence_nccl();
  return request;
}

/// A wrong result ends the points as a crash would, so that its time is never used.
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

TrialResults NcclBenchmarker::measure(const ProcessConfig& config, const std::vector<Trial>& trials,
                                      MeasureMode mode, const std::string& name) {
  const Seconds start = elapsed();
  context_.on_progress(
      {stage_, name, std::min(start / budget_, 1.0), std::max(budget_ - start, Seconds::zero())});
  Result result;
  supervisor::JobResult job = supervisor::run_bench(
      context_, fmt::format("{:03}-{}", ++processes_, letters_and_digits(name).substr(0, 40)),
      trial_request(config, trials, mode, datatype_),
      [&](const Record& record) { apply_record(record, result); });
  if (was_interrupted()) throw MeasurementError("tuning was interrupted.", Failure::Kind::interrupted);
  if (job.failure && job.is_fatal()) throw Error(*job.failure);
  TrialResults results{.logged = std::move(job.logged)};
  if (job.failure) {
    const bool is_refused = job.failure->kind() == Failure::Kind::unsupported;
    results.failure = {is_refused ? CandidateStatus::refused : CandidateStatus::failed, job.failure->what(),
                       job.failure->failure()};
  }
  move_points(result, results);
  if (!results.failure && results.points.size() != trials.size())
    results.failure = {CandidateStatus::refused, "the largest size does not fit in the GPUs' memory."};
  // The first process shows how long a healthy one takes, and a hung candidate should not cost much more.
  if (processes_ == 1) context_.timeout = std::min(context_.timeout, Seconds(5) + (3 * (elapsed() - start)));
  return results;
}

}  // namespace commroof::tuning
