#include "study/study_runner.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <random>
#include <span>
#include <thread>

#include "study/external_programs.hpp"
#include "study/pooling.hpp"
#include "supervisor/ll128.hpp"
#include "util/secrets.hpp"
#include "util/signals.hpp"

namespace commroof::study {
namespace {

constexpr int kTraceRound = 0;

supervisor::BenchRequest request_for(const Arm& arm, int round) {
  supervisor::BenchRequest request{.collectives = {arm.collective},
                                   .sizes = list_of_sizes(arm.sizes),
                                   .datatype = arm.datatype,
                                   .launches = {arm.launch},
                                   .placement = arm.placement,
                                   .registration = arm.registration,
                                   .environment = arm.environment,
                                   .is_trace = round == kTraceRound};
  if (arm.hidden_size > 0) request.more_flags = {"--rmsnorm", fmt::format("{}", arm.hidden_size)};
  if (request.is_trace) return request;
  // A tighter interval within one process would gain little, since processes differ by more.
  const bool is_slow = arm.layout.medium == Medium::time_sliced_gpu;
  request.adaptive = {.interval_percent = is_slow ? 100.0 : 2.0, .point_time_s = is_slow ? 0 : 0.05};
  if (arm.tails) request.more_flags.emplace_back("--tails");
  if (arm.layout.medium == Medium::host_memory) return request;
  request.silence_nccl();
  request.more_flags.emplace_back("--count-traffic");
  return request;
}

Seconds estimate_step(const Arm& arm, int round) {
  const Medium medium = arm.layout.medium;
  const double start_up = medium == Medium::host_memory ? 0.6 : 2 + (0.4 * std::log2(arm.layout.ranks));
  const double bytes_per_second = medium == Medium::gpus || medium == Medium::shared_gpu ? 1e11 : 2e9;
  const double min_point_time = medium == Medium::time_sliced_gpu ? 0.1 : 0.02;
  const double operations_of_program = arm.launch == Launch::graph ? 1000 : 110;
  const double operations = arm.program ? operations_of_program : 10;
  double seconds = start_up * (arm.program ? static_cast<double>(arm.sizes.size()) : 1);
  for (const Bytes size : list_of_sizes(arm.sizes).listed) {
    const double one = static_cast<double>(size) / bytes_per_second;
    seconds +=
        round == kTraceRound ? one : std::max(min_point_time, operations * one) + (arm.tails ? 0.03 : 0);
  }
  return Seconds(seconds);
}

/// The size and the time tell a rebuilt program from the old one.
std::string describe_program(const std::string& path) {
  std::error_code unreadable;
  return fmt::format("{} of {} bytes, changed at {}", path, std::filesystem::file_size(path, unreadable),
                     std::filesystem::last_write_time(path, unreadable).time_since_epoch().count());
}

struct StudyStep {
  std::size_t arm;
  int round;

  [[nodiscard]] std::string name() const {
    return round == kTraceRound ? fmt::format("arm{:02}-trace", arm + 1)
                                : fmt::format("arm{:02}-{}", arm + 1, round);
  }
};

/// Each round is shuffled, so that no arm always follows the same one. The seed is fixed, for resuming.
std::vector<StudyStep> steps_of(const StudyPlan& plan) {
  std::vector<std::size_t> order(plan.arms.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(static_cast<unsigned>(order.size()));
  std::vector<StudyStep> steps;
  for (int round = kTraceRound; round <= plan.record.repeats; ++round) {
    if (round > 1) std::shuffle(order.begin(), order.end(), random);
    for (const std::size_t index : order) {
      const Arm& arm = plan.arms[index];
      const bool has_trace = arm.layout.logs_algorithms() && !arm.kernel;
      if (!arm.unsupported && (round != kTraceRound || has_trace)) steps.push_back({index, round});
    }
  }
  return steps;
}

/// Before an arm forces LL128, asks NCCL whether it would use that protocol by itself on the same ranks.
supervisor::JobResult check_ll128(const supervisor::JobContext& context, const StudyStep& step, Arm arm) {
  if (!supervisor::forces_ll128({"NCCL_PROTO", arm.setting("NCCL_PROTO").value_or("")})) return {};
  std::erase_if(arm.environment, [](const Variable& variable) {
    return variable.name == "NCCL_PROTO" || variable.name == "NCCL_ALGO";
  });
  arm.sizes = {{kKiB, kKiB}};
  supervisor::JobResult job = supervisor::run_bench(
      context, step.name() + "-ll128", request_for(arm, kTraceRound), [](const Record& /*record*/) {});
  if (job.failure || job.enables_ll128.value_or(false)) return job;
  const std::string reason = job.enables_ll128 ? "NCCL does not enable LL128 between these ranks"
                                               : "The library did not log whether LL128 is safe here";
  return {.failure = Unsupported(reason + ". It was not forced, because it can corrupt data.")};
}

class StudyRunner {
 public:
  StudyRunner(const supervisor::JobContext& context, const StudyPlan& plan, const Journal& journal,
              const std::function<Repeat()>& sample_load, Result start)
      : context_(context),
        plan_(plan),
        journal_(journal),
        sample_load_(sample_load),
        start_(std::move(start)),
        arms_(plan.arms.size()) {}

  Result run() {
    std::vector<StudyStep> due;
    for (const StudyStep& step : steps_of(plan_)) {
      auto finished = journal_.find(step.name());
      // What made a step fail may have passed, so it is tried again.
      if (finished && finished->failures.empty()) {
        record(step, std::move(*finished));
      } else {
        due.push_back(step);
      }
      if (step.round == plan_.record.repeats && journal_.find(StudyStep{step.arm, step.round + 1}.name()))
        add_note(start_, {NoteId::left_out, "steps/ holds more rounds. Raise --repeats to include them."});
    }
    try {
      for (auto step = due.begin(); step != due.end(); ++step) {
        if (arms_[step->arm].should_skip()) continue;
        show_progress({step, due.end()});
        run_and_save(*step);
      }
    } catch (const Error& error) {
      Result result = assemble();
      result.failures.push_back(error.failure());
      result.failures.back().message +=
          " To resume, run the same command with the same -o and no --overwrite.";
      return result;
    }
    return assemble();
  }

 private:
  void record(const StudyStep& step, Result result) {
    expected_so_far_ += estimate_step(plan_.arms[step.arm], step.round);
    if (step.round == kTraceRound) {
      arms_[step.arm].trace = std::move(result);
    } else {
      arms_[step.arm].repeats.push_back(std::move(result));
    }
  }

  [[nodiscard]] Result assemble() const {
    Result result = start_;
    result.study = plan_.record;
    for (const Note& note : plan_.notes) add_note(result, note);
    for (std::size_t i = 0; i < arms_.size(); ++i) add_arm(plan_.arms[i], arms_[i], result);
    return result;
  }

  void show_progress(std::span<const StudyStep> left) const {
    Seconds expected{};
    for (const StudyStep& step : left) {
      if (!arms_[step.arm].should_skip()) expected += estimate_step(plan_.arms[step.arm], step.round);
    }
    const StudyStep& next = left.front();
    const double pace = (spent_ + Seconds(5)) / (expected_here_ + Seconds(5));
    context_.on_progress(
        {next.round == kTraceRound ? "tracing the library's algorithms"
                                   : fmt::format("round {} of {}", next.round, plan_.record.repeats),
         plan_.arms[next.arm].name, expected_so_far_ / (expected_so_far_ + expected),
         (pace * expected) + Seconds(plan_.pause_s * (plan_.record.repeats - std::max(next.round, 1)))});
  }

  void pause_before(const StudyStep& step) {
    const bool starts_a_round =
        std::exchange(round_, step.round) < step.round && step.round > 1 && spent_ > Seconds::zero();
    for (const Stopwatch waited;
         starts_a_round && waited.elapsed() < Seconds(plan_.pause_s) && !was_interrupted();)
      std::this_thread::sleep_for(Seconds(0.05));
    if (was_interrupted()) throw MeasurementError("the study was interrupted.", Failure::Kind::interrupted);
    if (starts_a_round && plan_.pause_s > 0) load_.reset();
  }

  void run_and_save(const StudyStep& step) {
    pause_before(step);
    const Stopwatch timing;
    Repeat repeat = load_ ? *load_ : sample_load_();
    repeat.started_s = Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
    Result result = measure(step);
    load_ = sample_load_();
    repeat.cpu_busy_percent = std::max(repeat.cpu_busy_percent, load_->cpu_busy_percent);
    repeat.gpu_processes = std::max(repeat.gpu_processes, load_->gpu_processes);
    for (Run& run : result.runs) run.repeats = {repeat};
    journal_.save(step.name(), result);
    record(step, std::move(result));
    spent_ += timing.elapsed();
    expected_here_ += estimate_step(plan_.arms[step.arm], step.round);
    context_.on_checkpoint(assemble());
  }

  supervisor::JobResult run_step(const supervisor::JobContext& context, const StudyStep& step,
                                 Result& result) {
    const Arm& arm = plan_.arms[step.arm];
    if (!arm.program || step.round == kTraceRound)
      return supervisor::run_bench(context, step.name(), request_for(arm, step.round),
                                   [&](const Record& record) { apply_record(record, result); });
    const std::optional<Result>& trace = arms_[step.arm].trace;
    try {
      result.runs = {run_program(context, step.name(), arm, trace ? trace->runs.front() : Run{})};
      return {};
    } catch (const Error& error) {
      return {.failure = error};
    }
  }

  /// A failure of the arm is part of the result. One that ends the study is thrown, and the step is not kept.
  Result measure(const StudyStep& step) {
    const Arm& arm = plan_.arms[step.arm];
    supervisor::JobContext own = context_;
    own.layout = arm.layout;
    Result result;
    supervisor::JobResult job =
        step.round == kTraceRound ? check_ll128(own, step, arm) : supervisor::JobResult{};
    if (!job.failure) job = run_step(own, step, result);
    if (job.failure && job.is_fatal()) throw Error(*job.failure);
    if (job.failure) result.failures = {job.failure->failure()};
    if (!job.failure && (result.runs.empty() || result.runs.front().points.empty()))
      result.failures = {{Failure::Kind::unsupported, "no size gives each rank at least 16 bytes."}};
    if (step.round != kTraceRound || result.runs.empty()) return result;
    add_logged_facts(job.logged, result.runs.front());
    result.runs.push_back({.tool = std::string(name_of(Tool::debug_log)), .settings = job.logged.settings});
    return result;
  }

  const supervisor::JobContext& context_;
  const StudyPlan& plan_;
  const Journal& journal_;
  const std::function<Repeat()>& sample_load_;
  Result start_;
  std::vector<ArmSteps> arms_;
  std::optional<Repeat> load_;  ///< It was sampled after the last step.
  int round_ = kTraceRound;
  Seconds spent_{};
  Seconds expected_here_{};    ///< This is the estimate for the steps that took `spent_`.
  Seconds expected_so_far_{};  ///< This includes the steps before the study was resumed.
};

}  // namespace

std::string describe_plan(const StudyPlan& plan, const std::vector<Host>& hosts) {
  Strings lines{std::string(product_version())};
  for (const Host& host : hosts)
    lines.push_back(fmt::format("host {}, driver {}", host.name, host.driver.value_or("none")));
  Strings variables;
  for (const Variable& variable : whole_environment()) {
    // The GPUs are listed with each arm.
    if ((is_recordable(variable) && !contains(variable.name, "VISIBLE_DEVICES")) ||
        variable.name == "LD_PRELOAD")
      variables.push_back(variable.assignment());
  }
  std::ranges::sort(variables);
  lines.push_back("environment " + shell_command(variables));
  for (const Arm& arm : plan.arms) {
    Strings gpus;
    for (const VisibleGpu& gpu : arm.layout.gpus) gpus.push_back(gpu.uuid);
    const Library& library = arm.layout.library;
    lines.push_back(fmt::format("{}: {} ranks on {} {}, {} {}, {} {}", arm.name, arm.layout.ranks,
                                name_of(arm.layout.medium), join(gpus, " "), library.version.value_or(""),
                                library.path.value_or(""),
                                arm.program ? describe_program(*arm.program) : "bench",
                                shell_command(without_secrets(request_for(arm, 1).to_arguments()))));
  }
  return join(lines, "\n") + "\n";
}

std::vector<PlannedArm> list_commands(const StudyPlan& plan, Seconds timeout) {
  std::vector<PlannedArm> listed;
  for (const Arm& arm : plan.arms) {
    listed.push_back({arm.name, arm.collective, arm.unsupported});
    if (arm.unsupported) continue;
    for (const supervisor::ChildCommand& command :
         arm.program ? program_commands(arm, {})
                     : supervisor::bench_commands(arm.layout, request_for(arm, 1), timeout, "DIR")) {
      std::string variables;
      for (const Variable& variable : command.environment)
        variables += fmt::format("{}={} ", variable.name, shell_command({variable.value}));
      listed.back().commands.push_back(variables + shell_command(without_secrets(command.words)));
    }
  }
  return listed;
}

Seconds estimate_time(const StudyPlan& plan) {
  Seconds time(plan.pause_s * (plan.record.repeats - 1));
  for (const StudyStep& step : steps_of(plan)) time += estimate_step(plan.arms[step.arm], step.round);
  return time;
}

void run_study(const supervisor::JobContext& context, const StudyPlan& plan, const Journal& journal,
               const std::function<Repeat()>& sample_load, Result& result) {
  result = StudyRunner(context, plan, journal, sample_load, result).run();
}

}  // namespace commroof::study
