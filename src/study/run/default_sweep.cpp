#include "study/run/default_sweep.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "stats/quantiles.hpp"
#include "study/run/eta_estimator.hpp"

namespace commroof::study {
namespace {

constexpr Bytes kFullSweepEnd = 8 * kGiB;

void end_at(DefaultSweepPlan& plan, Bytes end, std::string_view reason) {
  plan.sizes.max = end;
  plan.notes = {{NoteId::sweep_limited, fmt::format("The sweep ends at {} instead of {}, because {}.",
                                                    format_size(end), format_size(kFullSweepEnd), reason)}};
}

void fit_host_memory(DefaultSweepPlan& plan, const Host& host, int ranks) {
  if (!host.before.memory_available_bytes) return;
  const Bytes available = *host.before.memory_available_bytes;
  constexpr Bytes kPerProcess = 32 * kMiB;
  const Bytes per_rank = available / static_cast<Bytes>(ranks);
  const Bytes room = per_rank > kPerProcess ? (per_rank - kPerProcess) / kHostBuffersPerRank : 0;
  if (room < kMiB) {
    throw MeasurementError(
        fmt::format("{} of available memory is too little for {} ranks. Free some, or lower --ranks.",
                    format_size(available), ranks));
  }
  if (room < plan.sizes.max) end_at(plan, std::bit_floor(room), "no larger size fits in the host's memory");
}

/// A point takes some twenty operations, so on a slow link this keeps a sweep under about a minute.
constexpr Seconds kMaxOperationTime{1};

/// A scope is the set of ranks in one communicator: those of a node, or all of them.
struct SweepScope {
  std::string name{};  ///< It is empty if the sweep has only one scope.
  int ranks = 0;
  Strings flags{};
  double progress_before = 0;
  double progress_share = 1;
};

class DefaultSweep {
 public:
  DefaultSweep(const supervisor::JobContext& context, const DefaultSweepPlan& plan, SweepScope scope,
               Result& result)
      : context_(context), plan_(plan), scope_(std::move(scope)), result_(result) {}

  /// Returns false if no further job should be started.
  bool run() {
    if (context_.layout.logs_algorithms()) trace_algorithms();
    EtaEstimator eta(expected_steps());
    const Stopwatch timing;
    for (const Launch launch : plan_.launches) {
      if (can_continue_) time_launch_mode(launch, eta, timing);
    }
    return can_continue_;
  }

 private:
  /// Returns what NCCL logged.
  Run sweep(const std::string& name, supervisor::BenchRequest request,
            const std::function<void(const Record&)>& on_record, const Result* checkpointed = nullptr) {
    request.collectives = plan_.collectives;
    request.sizes = plan_.sizes;
    request.more_flags.insert(request.more_flags.end(), scope_.flags.begin(), scope_.flags.end());
    supervisor::JobResult job = supervisor::run_bench(
        context_, scope_.name.empty() ? name : scope_.name + "-" + name, request, on_record, checkpointed);
    if (job.failure) add_failure(result_, job.failure->failure());
    can_continue_ = !job.is_fatal();
    return std::move(job.logged);
  }

  void show(supervisor::Progress progress) const {
    if (!scope_.name.empty()) progress.stage = scope_.name + ", " + progress.stage;
    const double own = progress.fraction_done.value_or(0);
    progress.fraction_done = scope_.progress_before + (own * scope_.progress_share);
    if (progress.time_left && own < 1)
      *progress.time_left *= (1 - *progress.fraction_done) / ((1 - own) * scope_.progress_share);
    context_.on_progress(progress);
  }

  void trace_algorithms() {
    const std::string stage = "tracing NCCL's algorithms";
    show({.stage = stage});
    const Stopwatch starting;
    // The trace goes on to larger sizes than the timed sweeps, so that every timed point has its algorithm.
    const Strings flags{"--longest-operation", fmt::format("{}", 3 * kMaxOperationTime.count())};
    const auto on_record = [&](const Record& record) {
      if (choices_.runs.empty()) start_up_ = starting.elapsed();
      apply_record(record, choices_);
      if (const auto* point = std::get_if<Point>(&record)) show({stage, format_size(point->bytes)});
    };
    logged_ =
        sweep("attribution", {.launches = plan_.launches, .is_trace = true, .more_flags = flags}, on_record);
    // A library that could not even start would only fail again, in the same way.
    if (choices_.runs.empty() && result_.runs.empty() && !result_.failures.empty())
      throw Error(ExitCode::cannot_measure, result_.failures.front());
    const auto names_a_choice = [](const Run& run) {
      return !run.points.empty() && run.points.front().choice.algorithm;
    };
    if (result_.failures.empty() && std::ranges::none_of(choices_.runs, names_a_choice)) {
      add_note(result_, {NoteId::no_attribution,
                         "The link traffic is unknown, because the library did not log its algorithms. NCCL "
                         "logs them from version 2.20 on."});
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

  /// Returns a rough time for each point, in the order in which they are measured.
  [[nodiscard]] std::vector<Seconds> expected_steps() const {
    constexpr double kGuessedBytesPerSecond = 2e9;
    constexpr Seconds kMinPointTime{0.03};
    constexpr int kOperationsPerPoint = stats::kMinSamplesForInterval + 3;
    SizeRange sizes = plan_.sizes;
    if (!choices_.runs.empty() && choices_.runs.front().complete)
      sizes.max = choices_.runs.front().points.back().bytes;
    std::vector<Seconds> steps;
    for (const Launch launch : plan_.launches) {
      Seconds start_up = start_up_;
      for (const Collective collective : plan_.collectives) {
        for (const Bytes bytes : useful_sizes(sizes, collective, scope_.ranks, sizeof(float))) {
          // The in-place point runs second, so its time does not include connecting the ranks.
          const Point* const point = traced(collective, launch, bytes, Placement::in_place);
          const Seconds operation(point != nullptr ? point->time_us / 1e6
                                                   : static_cast<double>(bytes) / kGuessedBytesPerSecond);
          steps.insert(steps.end(), kPlacements.size(),
                       std::max(kMinPointTime, operation * kOperationsPerPoint));
          steps[steps.size() - kPlacements.size()] += std::exchange(start_up, {});
        }
      }
    }
    return steps;
  }

  void time_launch_mode(Launch launch, EtaEstimator& eta, const Stopwatch& timing) {
    const Medium medium = context_.layout.medium;
    supervisor::BenchRequest request{
        .launches = {launch}, .adaptive = plan_.sampling, .more_flags = plan_.tail_flags};
    Strings& flags = request.more_flags;
    flags.insert(flags.end(), {"--longest-operation", fmt::format("{}", kMaxOperationTime.count())});
    if (medium != Medium::host_memory) request.silence_nccl();
    if (medium == Medium::gpus) flags.emplace_back("--count-traffic");
    if (launch == Launch::eager && medium != Medium::time_sliced_gpu) flags.emplace_back("--per-rank");

    const auto on_record = [&](const Record& record) {
      apply_record(record, result_);
      if (std::holds_alternative<Run>(record)) {
        if (!scope_.name.empty()) set_label(result_.runs.back(), {std::string(kScopeLabel), scope_.name});
        add_logged_facts(logged_, result_.runs.back());
      }
      if (!std::holds_alternative<Point>(record)) return;
      const Collective collective = result_.runs.back().collective.value();
      Point& point = result_.runs.back().points.back();
      if (const Point* const same_size = traced(collective, launch, point.bytes, point.placement))
        point.choice = same_size->choice;
      eta.finish_step(timing.elapsed());
      show({fmt::format("timing {}, {}", name_of(collective), name_of(launch)), format_size(point.bytes),
            eta.fraction_done(), eta.time_left()});
    };
    const std::size_t first_run = result_.runs.size();
    const Run logged = sweep(std::string(name_of(launch)), request, on_record, &result_);
    for (Run& run : std::span(result_.runs).subspan(first_run)) {
      for (const Clue& clue : logged.clues) add_clue(run.clues, clue);
    }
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

supervisor::BenchRequest::Sampling sampling_for(Medium medium, bool quick) {
  if (medium == Medium::time_sliced_gpu) return {.interval_percent = 100, .point_time_s = 0};
  if (quick) return {.interval_percent = 5, .point_time_s = 0.01};
  return {};
}

DefaultSweepPlan plan_default_sweep(const supervisor::Layout& layout, const Host& host, bool quick,
                                    std::optional<Bytes> max_bytes) {
  DefaultSweepPlan plan{.sizes = {.min = 8, .max = kFullSweepEnd, .factor = 2},
                        .launches = {Launch::eager},
                        .sampling = sampling_for(layout.medium, quick),
                        .tail_flags = {"--tails", "--tail-samples", "400", "--tail-max-bytes", "1M"}};
  if (family_of(layout.library) == LibraryFamily::own_kernel) plan.collectives = {Collective::all_reduce};
  const bool on_cpus = layout.medium == Medium::host_memory;
  const bool time_sliced = layout.medium == Medium::time_sliced_gpu;
  if (on_cpus) end_at(plan, 128 * kMiB, "host memory is slow and this size exceeds the CPU caches");
  if (quick) {
    plan.sizes.factor = 4;
    plan.sizes.max = on_cpus ? 8 * kMiB : 512 * kMiB;
    plan.tail_flags = {"--tails", "--tail-samples", "200", "--tail-max-bytes", "64K"};
  }
  if (time_sliced) {
    plan.sizes.factor = 8;
    plan.tail_flags.clear();
    end_at(plan, 16 * kMiB, "ranks that time-slice a GPU are slow");
  }
  if (max_bytes) end_at(plan, *max_bytes, "--max-bytes limits it");
  if (max_bytes >= kFullSweepEnd) plan.notes.clear();
  if (on_cpus) fit_host_memory(plan, host, layout.ranks / layout.nodes);
  if (quick) {
    const std::string end = format_size(requested_sizes(plan.sizes).back());
    plan.notes = {{NoteId::quick_sweep, "This quick sweep has fewer sizes, up to " + end +
                                            ", and wider intervals. The true peak may be higher."}};
  }
  if (layout.can_capture_graphs) {
    plan.launches.push_back(Launch::graph);
  } else if (!on_cpus) {
    plan.notes.emplace_back(NoteId::no_graphs,
                            "CUDA graphs were not measured, because they need NCCL 2.9 or later.");
  }
  return plan;
}

void run_default_sweep(const supervisor::JobContext& context, const DefaultSweepPlan& plan, Result& result) {
  for (const Note& note : plan.notes) add_note(result, note);
  const supervisor::Layout& layout = context.layout;
  if (layout.nodes == 1 || layout.nodes == layout.ranks) {
    DefaultSweep(context, plan, {.ranks = layout.ranks}, result).run();
    return;
  }
  constexpr double kIntraNodeShare = 0.3;
  const SweepScope within{"intra-node", layout.ranks / layout.nodes, {"--split", "NODE"}, 0, kIntraNodeShare};
  const SweepScope across{"inter-node", layout.ranks, {}, kIntraNodeShare, 1 - kIntraNodeShare};
  if (DefaultSweep(context, plan, within, result).run()) DefaultSweep(context, plan, across, result).run();
}

}  // namespace commroof::study
