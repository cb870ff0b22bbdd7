#include "study/survey.hpp"

#include <fcntl.h>

#include <algorithm>

#include "core/error.hpp"
#include "readers/debug_facts.hpp"
#include "stats/quantiles.hpp"
#include "study/forecast.hpp"
#include "study/interrupt.hpp"
#include "study/supervisor.hpp"

namespace commroof::study {
namespace {

/// Rough costs, for the estimate of the time left alone.
Seconds expected_point_time(Seconds operation_time) {
  constexpr Seconds kSmallPoint{0.03};
  return std::max(kSmallPoint, operation_time * (stats::kFewestSamplesForInterval + 3));
}

class Survey {
 public:
  Survey(const SurveySetup& setup, Result& result) : setup_(setup), result_(result) {}

  void run() {
    result_.notes = setup_.plan.notes;
    if (setup_.layout.medium != Medium::host_memory) attribute();
    Forecast forecast(expected_steps());
    const Stopwatch timing;
    for (const Launch launch : setup_.plan.launches) {
      if (was_interrupted()) break;
      time_arm(launch, forecast, timing);
    }
    add_log_evidence();
  }

 private:
  void run_arm(const std::string& name, Strings arguments,
               const std::function<void(const Record&)>& on_record) {
    const SizeRange& sizes = setup_.plan.sizes;
    arguments.insert(arguments.begin(), {comma_list(kSurveyCollectives), "-b", textf("{}", sizes.min), "-e",
                                         textf("{}", sizes.max), "-f", textf("{}", sizes.factor), "-T",
                                         textf("{}", setup_.timeout.count()), "--records"});
    const std::string log_path = textf("{}/{}.log", setup_.log_folder, name);
    const Descriptor log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    std::int64_t lines = 0;
    const auto on_line = [&](std::string_view line) {
      ++lines;
      if (const auto debug = splitter_.split(line)) debug_.take(*debug, log_path, lines);
      if (!write_all(log.get(), textf("{}\n", line))) {
        throw InputError(textf("cannot write {}: {}.", log_path, errno_text(errno)));
      }
    };
    const TemporaryFolder rendezvous;
    const auto commands = worker_commands(setup_.layout, arguments, rendezvous.path());
    if (const auto failure = supervise(commands, {setup_.timeout, on_record, on_line})) {
      add_unique(result_.failures, failure->what());
    }
  }

  /// So that the verdict can name a cause, as it does for an imported log.
  void add_log_evidence() {
    Run logged;
    debug_.describe(logged);
    for (Run& run : result_.runs) {
      run.nics = logged.nics;
      run.transports = logged.transports;
      run.clues = logged.clues;
    }
  }

  void attribute() {
    const std::string stage = "asking NCCL for its algorithms";
    setup_.on_progress({.stage = stage});
    const Stopwatch starting;
    run_arm("attribution", {"--attribute", "--launch", comma_list(setup_.plan.launches)},
            [&](const Record& record) {
              if (choices_.runs.empty()) start_up_ = starting.elapsed();
              apply_record(record, choices_);
              if (const auto* point = std::get_if<Point>(&record)) {
                setup_.on_progress({.stage = stage, .detail = format_size(point->bytes)});
              }
            });
    // A library that could not even start would only fail again, in the same way.
    if (choices_.runs.empty() && !result_.failures.empty()) throw MeasurementError(result_.failures.front());
    const auto names_a_choice = [](const Run& run) {
      return !run.points.empty() && run.points.front().choice.algorithm;
    };
    if (result_.failures.empty() && std::ranges::none_of(choices_.runs, names_a_choice)) {
      result_.notes.push_back(
          {"no-attribution",
           "The library logged no choice of algorithm, so link traffic is unknown. NCCL logs its "
           "choices from 2.20 on."});
    }
  }

  [[nodiscard]] const Point* traced(Collective collective, Launch launch, Bytes bytes,
                                    Placement placement) const {
    for (const Run& run : choices_.runs) {
      if (run.collective != collective || run.launch != launch) continue;
      for (const Point& point : run.points) {
        if (point.bytes == bytes && point.placement == placement) return &point;
      }
    }
    return nullptr;
  }

  /// One step per point, in the order in which they are measured.
  [[nodiscard]] std::vector<Seconds> expected_steps() const {
    constexpr double kGuessedBytesPerSecond = 2e9;
    SizeRange sizes = setup_.plan.sizes;
    if (!choices_.runs.empty() && choices_.runs.front().complete)
      sizes.max = choices_.runs.front().points.back().bytes;
    std::vector<Seconds> steps;
    for (const Launch launch : setup_.plan.launches) {
      Seconds start_up = start_up_;
      for (const Collective collective : kSurveyCollectives) {
        for (const Bytes bytes : useful_sizes(sizes, collective, setup_.layout.ranks, sizeof(float))) {
          // In place, because it comes second: the first operation of an algorithm includes connecting.
          const Point* const point = traced(collective, launch, bytes, Placement::in_place);
          const Seconds operation(point != nullptr ? point->time_us / 1e6
                                                   : static_cast<double>(bytes) / kGuessedBytesPerSecond);
          steps.insert(steps.end(), kPlacements.size(), expected_point_time(operation));
          steps[steps.size() - kPlacements.size()] += std::exchange(start_up, {});
        }
      }
    }
    return steps;
  }

  void time_arm(Launch launch, Forecast& forecast, const Stopwatch& timing) {
    Strings arguments{"--adaptive", "--launch", std::string(name_of(launch))};
    arguments.insert(arguments.end(), setup_.plan.sampling_flags.begin(), setup_.plan.sampling_flags.end());
    // Overrides a louder level from the environment or nccl.conf, since logging slows every operation.
    if (setup_.layout.medium != Medium::host_memory)
      arguments.insert(arguments.end(), {"--env", "NCCL_DEBUG=WARN"});

    run_arm(std::string(name_of(launch)), arguments, [&](const Record& record) {
      apply_record(record, result_);
      if (std::holds_alternative<RunEnd>(record)) setup_.on_checkpoint(result_);
      if (!std::holds_alternative<Point>(record)) return;
      const Collective collective = result_.runs.back().collective.value();
      Point& point = result_.runs.back().points.back();
      if (const Point* const twin = traced(collective, launch, point.bytes, point.placement))
        point.choice = twin->choice;
      forecast.finish_step(timing.elapsed());
      setup_.on_progress({textf("{}, {}", name_of(collective), name_of(launch)), format_size(point.bytes),
                          forecast.fraction_done(), forecast.time_left()});
    });
  }

  const SurveySetup& setup_;
  Result& result_;
  Result choices_;
  readers::DebugLineSplitter splitter_;
  readers::DebugFacts debug_;
  Seconds start_up_{0.5};
};

}  // namespace

Inventory probe(const Strings& arguments, Seconds timeout) {
  Command command{.words = {executable_path(), "probe"}};
  command.words.insert(command.words.end(), arguments.begin(), arguments.end());
  std::optional<Inventory> inventory;
  const auto on_record = [&](const Record& record) {
    if (const auto* found = std::get_if<Inventory>(&record)) inventory = *found;
  };
  const auto failure = supervise({command}, {timeout, on_record, [](std::string_view /*line*/) {}});
  if (failure) throw Error(*failure);
  if (!inventory) throw MeasurementError("the probe gave no answer.");
  return *inventory;
}

void run_survey(const SurveySetup& setup, Result& result) { Survey(setup, result).run(); }

}  // namespace commroof::study
