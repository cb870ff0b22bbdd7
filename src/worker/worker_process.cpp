#include "worker/worker_process.hpp"

#include <algorithm>
#include <utility>

#include "backends/factory.hpp"
#include "catalogue/matching.hpp"
#include "system/host_state.hpp"
#include "util/console.hpp"
#include "util/signals.hpp"

namespace commroof::worker {
namespace {

/// Without a timeout, a stall of this length gets a warning.
constexpr Seconds kStallWarningTime{60};

/// A supervisor explains the failure in its own summary.
void print_failure(const Failure& failure, bool is_supervised) {
  (is_supervised ? print_error : catalogue::print_explained_error)(failure.message);
}

/// Tells the other processes that a step failed: the exit code comes first, and then the failure as a record.
std::string encode_outcome(const Error& error) {
  return static_cast<char>(error.code()) + encode_record(error.failure());
}

Failure failure_in(const std::string& outcome) { return std::get<Failure>(decode_record(outcome).value()); }

/// Returns the first process that failed. A fault comes before a refusal, which must not hide it.
std::optional<std::size_t> process_to_blame(const Strings& outcomes) {
  std::optional<std::size_t> refused;
  for (std::size_t process = 0; process < outcomes.size(); ++process) {
    if (outcomes[process].empty()) continue;
    if (failure_in(outcomes[process]).kind != Failure::Kind::unsupported) return process;
    refused = refused.value_or(process);
  }
  return refused;
}

}  // namespace

WorkerProcess::WorkerProcess(const ProcessOptions& options, int ranks_each, Hooks hooks)
    : options_(options),
      ranks_each_(ranks_each),
      hooks_(std::move(hooks)),
      crash_monitor_(options.records ? std::optional<CrashMonitor>(std::in_place) : std::nullopt),
      is_leader_(launcher_.rank == 0),
      watchdog_(options.timeout_s > 0 ? Seconds(options.timeout_s) : kStallWarningTime, !options.records,
                {.on_activity = [this](const Stall& status) { on_activity(status); },
                 .on_tick = [this] { on_tick(); },
                 .on_stall = [this](const std::vector<Stall>& stalls) { on_stall(stalls); }}),
      slot_(watchdog_.add_slot()) {
  // A supervisor already has the finished points, and would mistake an interrupted rank for the cause.
  if (!options.records) catch_interrupts();
  for (const Variable& variable : options.inherited) {
    if (!environment_value(variable.name)) set_environment_value(variable);
  }
  set_environment(options.environment);
}

void WorkerProcess::set_environment(const std::vector<Variable>& variables) {
  for (const Variable& variable : variables) {
    set_environment_value(variable);
    own_variables_.push_back(variable.name);
  }
}

void WorkerProcess::run(bool needs_mpi, const std::function<void()>& body) {
  try {
    slot_.set_ranks(launcher_.rank * ranks_each_, ranks_each_);
    if (options_.records) hooks_.sink(ProcessStarted{launcher_.rank, launcher_.size});
    slot_.begin("joining the other ranks", Phase::at_barrier);
    bootstrap::JoinOptions join_options{
        options_.rendezvous ? options_.rendezvous : environment_value("COMMROOF_RENDEZVOUS"), needs_mpi};
    if (options_.timeout_s > 0) join_options.timeout = Seconds(options_.timeout_s);
    world_ = bootstrap::join_world(launcher_, join_options);
    bootstrap::RankGroup& processes = *world_.processes;
    is_leader_ = processes.rank() == 0;
    slot_.set_ranks(processes.rank() * ranks_each_, ranks_each_);
    if (options_.processes.value_or(processes.size()) != processes.size()) {
      throw MeasurementError(
          fmt::format("{} processes were requested, but this process is in a job of {}. The launcher started "
                      "a different number, or copies that did not join one job.",
                      *options_.processes, processes.size()));
    }
    body();
    slot_.begin("shutting down", Phase::at_barrier);
    processes.leave();
  } catch (const std::exception& error) {
    fail(slot_, error);
  }
  if (crash_monitor_) crash_monitor_->expect_exit();
}

void WorkerProcess::run_step(const std::string& activity, const std::function<void()>& step) {
  slot_.begin(activity);
  std::string outcome;
  try {
    step();
  } catch (const std::runtime_error& error) {
    outcome = encode_outcome(backends::as_error(error));
  }
  slot_.enter(Phase::at_barrier);
  const Strings outcomes = world_.processes->all_gather(outcome);
  const std::optional<std::size_t> process = process_to_blame(outcomes);
  if (!process) return;

  if (is_leader_) {
    Failure failure = failure_in(outcomes[*process]);
    failure.activity = activity;
    if (std::cmp_not_equal(std::ranges::count(outcomes, outcomes[*process]), outcomes.size())) {
      const auto others =
          static_cast<std::uint64_t>(std::ranges::count_if(outcomes, std::not_fn(&std::string::empty)) - 1);
      failure.rank = static_cast<int>(*process) * ranks_each_;
      failure.host = world_.hosts[*process];
      failure.message = fmt::format(
          "{}: {}{}", describe_ranks_on(*failure.rank, ranks_each_, *failure.host), failure.message,
          others > 0 ? fmt::format(" {} failed too.", counted(others, "other process")) : "");
    }
    // No thread can be stuck here, so the failure can go through the sink, which does not truncate it.
    if (options_.records) hooks_.sink(failure);
    hooks_.before_exit(failure);
    print_failure(failure, options_.records);
    has_reported_ = true;
  }
  // A launcher ends all processes when one fails, so the message must be printed before any exits.
  world_.processes->barrier();
  world_.processes->leave();
  exit_quietly(static_cast<ExitCode>(outcomes[*process].front()));
}

void WorkerProcess::report_hosts() {
  slot_.begin("reading the machine's state");
  std::string line;
  if (std::ranges::find(world_.hosts, host_name()) - world_.hosts.begin() == world_.processes->rank())
    line = encode_record(system::describe_host());
  // Ranks that poll at a barrier would make their host look busy.
  if (line.empty()) std::this_thread::sleep_for(system::kCpuLoadInterval * 2);
  slot_.enter(Phase::at_barrier);
  const Strings all = world_.processes->all_gather(line);
  if (!is_leader_) return;
  for (const std::string& own : all) {
    if (const auto record = decode_record(own)) hooks_.sink(*record);
  }
}

void WorkerProcess::fail(const bench::Watchdog::Slot& slot, const std::exception& error) {
  const Error own = backends::as_error(error);
  end(with_location(own.failure(), slot.status()), own.code());
}

void WorkerProcess::end(const Failure& failure, ExitCode code) {
  // It is never unlocked, so that only the first of several failing threads reports.
  static std::mutex first;
  first.lock();
  hooks_.before_exit(failure);
  if (options_.records) tell_supervisor(failure);
  print_failure(failure, options_.records);
  exit_quietly(code);
}

void WorkerProcess::exit_quietly(ExitCode code) const {
  if (crash_monitor_) crash_monitor_->expect_exit();
  die_of_interrupt();
  _exit(static_cast<int>(code));
}

void WorkerProcess::on_activity(const Stall& status) {
  const std::scoped_lock lock(mutex_);
  if (status.first_rank % ranks_each_ != 0) return;
  latest_ = status;
  latest_.ranks = ranks_each_;
  if (crash_monitor_) crash_monitor_->set_status(latest_);
  if (is_leader_ && options_.records) hooks_.sink(Heartbeat{status.activity});
}

void WorkerProcess::on_tick() {
  hooks_.on_tick();
  const std::scoped_lock lock(mutex_);
  if (was_interrupted()) {
    const Failure failure{Failure::Kind::interrupted, "it was interrupted, or its launcher ended the job."};
    // After a reported failure, this is only the launcher ending the ranks that have not left yet.
    if (is_leader_ && !has_reported_) end(with_location(failure, latest_), ExitCode::cannot_measure);
    std::this_thread::sleep_for(Seconds(0.5));  // This gives the leader time to save its points.
    exit_quietly(ExitCode::cannot_measure);
  }
  if (is_leader_ && options_.records && since_heartbeat_.elapsed() > Seconds(1)) {
    hooks_.sink(Heartbeat{latest_.activity});
    since_heartbeat_.restart();
  }
}

void WorkerProcess::on_stall(std::vector<Stall> stalls) {
  const Stall& worst = stalls.front();
  const double silence_s = options_.timeout_s > 0 ? options_.timeout_s : kStallWarningTime.count();
  std::string message =
      fmt::format("no progress for {:g} s. It is {}.", silence_s, describe_phase(worst.phase));
  if (options_.timeout_s == 0) {
    if (is_leader_ || worst.phase == Phase::blocked)
      print_diagnostic(fmt::format("warning: {}: {} Pass -T to end such a run after a timeout.\n",
                                   printable(bench::describe_status(worst)), message));
    return;
  }
  if (options_.records) {
    for (Stall& stall : stalls) {
      stall.job_ranks = launcher_.size * ranks_each_;
      hooks_.sink(stall);
    }
    // An exit would make the launcher end the others before they have reported too.
    std::this_thread::sleep_for(Seconds(10));
  }
  if (worst.phase != Phase::blocked && launcher_.size > 1)
    message += " If another rank reported first, that one is the likelier cause.";
  message += " If this is merely slow, raise --timeout.";
  end(with_location({Failure::Kind::hung, message}, worst), ExitCode::cannot_measure);
}

}  // namespace commroof::worker
