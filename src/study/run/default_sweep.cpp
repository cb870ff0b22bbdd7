#include "study/run/default_sweep.hpp"

#include <algorithm>
#include <span>

#include "stats/quantiles.hpp"
#include "study/run/eta_estimator.hpp"

namespace commroof::study {
namespace {

/// Rough costs, for the estimate of the time left alone.
Seconds expected_point_time(Seconds operation_time) {
  constexpr Seconds kSmallPoint{0.03};
  return std::max(kSmallPoint, operation_time * (stats::kMinSamplesForInterval + 3));
}

/// A point takes some twenty operations, so on a slow link this keeps a sweep under about a minute.
constexpr Seconds kMaxOperationTime{1};

/// The ranks that one communicator holds.
struct SweepScope {
  std::string name{};  ///< Empty if there is only one.
  int ranks = 0;
  Strings flags{};
  double first_share = 0;  ///< Of the whole survey's progress.
  double share = 1;
};

class DefaultSweep {
 public:
  DefaultSweep(const supervisor::JobContext& context, const DefaultSweepPlan& plan, SweepScope scope, Result& result)
      : context_(context), plan_(plan), scope_(std::move(scope)), result_(result) {}

  /// False if nothing more should be started.
  bool run() {
    if (context_.layout.logs_algorithms()) attribute();
    EtaEstimator eta(expected_steps());
    const Stopwatch timing;
    for (const Launch launch : plan_.launches) {
      if (can_continue_) time_arm(launch, eta, timing);
    }
    return can_continue_;
  }

 private:
  Run sweep(const std::string& name, Strings arguments, const std::function<void(const Record&)>& on_record,
            const Result* growing = nullptr) {
    const SizeRange& sizes = plan_.sizes;
    arguments.insert(arguments.begin(),
                     {comma_list(plan_.collectives), "-b", fmt::format("{}", sizes.min), "-e",
                      fmt::format("{}", sizes.max), "-f", fmt::format("{}", sizes.factor)});
    arguments.insert(arguments.end(), scope_.flags.begin(), scope_.flags.end());
    supervisor::JobResult job = supervisor::run_bench(
        context_, scope_.name.empty() ? name : scope_.name + "-" + name, arguments, on_record, growing);
    if (job.failure) add_failure(result_, job.failure->failure());
    can_continue_ = !job.is_fatal();
    return std::move(job.logged);
  }

  void show(supervisor::Progress progress) const {
    if (!scope_.name.empty()) progress.stage = scope_.name + ", " + progress.stage;
    const double own = progress.fraction_done.value_or(0);
    progress.fraction_done = scope_.first_share + (own * scope_.share);
    if (progress.time_left && own < 1)
      *progress.time_left *= (1 - *progress.fraction_done) / ((1 - own) * scope_.share);
    context_.on_progress(progress);
  }

  void attribute() {
    const std::string stage = "asking NCCL for its algorithms";
    show({.stage = stage});
    const Stopwatch starting;
    // It goes further than the timed sweeps, so that each of their points has its choice.
    logged_ = sweep("attribution",
                    {"--attribute", "--launch", comma_list(plan_.launches), "--longest-operation",
                     fmt::format("{}", 3 * kMaxOperationTime.count())},
                    [&](const Record& record) {
                      if (choices_.runs.empty()) start_up_ = starting.elapsed();
                      apply_record(record, choices_);
                      if (const auto* point = std::get_if<Point>(&record)) {
                        show({.stage = stage, .detail = format_size(point->bytes)});
                      }
                    });
    // A library that could not even start would only fail again, in the same way.
    if (choices_.runs.empty() && result_.runs.empty() && !result_.failures.empty())
      throw Error(ExitCode::cannot_measure, result_.failures.front());
    const auto names_a_choice = [](const Run& run) {
      return !run.points.empty() && run.points.front().choice.algorithm;
    };
    if (result_.failures.empty() && std::ranges::none_of(choices_.runs, names_a_choice)) {
      add_note(result_, {NoteId::no_attribution,
                         "The library logged no choice of algorithm, so link traffic is unknown. NCCL logs "
                         "its choices from 2.20 on."});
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
    SizeRange sizes = plan_.sizes;
    if (!choices_.runs.empty() && choices_.runs.front().complete)
      sizes.max = choices_.runs.front().points.back().bytes;
    std::vector<Seconds> steps;
    for (const Launch launch : plan_.launches) {
      Seconds start_up = start_up_;
      for (const Collective collective : plan_.collectives) {
        for (const Bytes bytes : useful_sizes(sizes, collective, scope_.ranks, sizeof(float))) {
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

  void time_arm(Launch launch, EtaEstimator& eta, const Stopwatch& timing) {
    Strings arguments{"--adaptive", "--launch", std::string(name_of(launch)), "--longest-operation",
                      fmt::format("{}", kMaxOperationTime.count())};
    arguments.insert(arguments.end(), plan_.sampling_flags.begin(), plan_.sampling_flags.end());
    if (context_.layout.medium != Medium::host_memory)
      arguments.insert(arguments.end(), {"--env", supervisor::kQuietNccl});

    if (context_.layout.medium == Medium::gpus) arguments.emplace_back("--count-traffic");
    if (launch == Launch::eager && context_.layout.medium != Medium::time_sliced_gpu)
      arguments.emplace_back("--per-rank");

    const std::size_t first_run = result_.runs.size();
    const Run logged = sweep(
        std::string(name_of(launch)), arguments,
        [&](const Record& record) {
          apply_record(record, result_);
          if (std::holds_alternative<Run>(record)) describe(result_.runs.back());
          if (!std::holds_alternative<Point>(record)) return;
          const Collective collective = result_.runs.back().collective.value();
          Point& point = result_.runs.back().points.back();
          if (const Point* const same_size = traced(collective, launch, point.bytes, point.placement))
            point.choice = same_size->choice;
          eta.finish_step(timing.elapsed());
          show({fmt::format("{}, {}", name_of(collective), name_of(launch)), format_size(point.bytes),
                eta.fraction_done(), eta.time_left()});
        },
        &result_);
    for (Run& run : std::span(result_.runs).subspan(first_run)) {
      for (const Clue& clue : logged.clues) add_clue(run.clues, clue);
    }
  }

  /// With the log's evidence, the verdict can name a cause, as it does for an imported log.
  void describe(Run& run) const {
    if (!scope_.name.empty()) set_label(run, {std::string(kScopeLabel), scope_.name});
    add_logged_facts(logged_, run);
  }

  const supervisor::JobContext& context_;
  const DefaultSweepPlan& plan_;
  SweepScope scope_;
  Result& result_;
  Result choices_;
  Run logged_;
  Seconds start_up_{0.5};
  bool can_continue_ = true;
};

}  // namespace

void run_default_sweep(const supervisor::JobContext& context, const DefaultSweepPlan& plan, Result& result) {
  for (const Note& note : plan.notes) add_note(result, note);
  const supervisor::Layout& layout = context.layout;
  if (layout.nodes == 1 || layout.nodes == layout.ranks) {
    DefaultSweep(context, plan, {.ranks = layout.ranks}, result).run();
    return;
  }
  constexpr double kIntraNodeShare = 0.3;
  if (DefaultSweep(context, plan,
             {"intra-node", layout.ranks / layout.nodes, {"--split", "NODE"}, 0, kIntraNodeShare}, result)
          .run())
    DefaultSweep(context, plan, {"inter-node", layout.ranks, {}, kIntraNodeShare, 1 - kIntraNodeShare}, result)
        .run();
}

}  // namespace commroof::study
