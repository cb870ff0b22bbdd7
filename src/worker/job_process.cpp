#include "worker/job_process.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

#include "util/console.hpp"
#include "util/signals.hpp"

namespace commroof::worker {
namespace {

/// Without a timeout, a stall is still worth a word after this long.
constexpr Seconds kLongSilence{60};

Error as_error(const std::exception& error) {
  const auto* const own = dynamic_cast<const Error*>(&error);
  return own != nullptr ? *own : Error(ExitCode::cannot_measure, error.what());
}

/// How a process tells the others that its step failed: the exit code, and then the failure as a record.
std::string encode_outcome(const Error& error) {
  return static_cast<char>(error.code()) + encode_record(error.failure());
}

Failure failure_in(const std::string& outcome) { return std::get<Failure>(decode_record(outcome).value()); }

/// The first failed process, but one with a fault before one with a refusal, which must not hide it.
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

JobMember::JobMember(const JobOptions& options, int ranks_each, Hooks hooks)
    : options_(options),
      ranks_each_(ranks_each),
      hooks_(std::move(hooks)),
      keeper_(options.records ? std::optional<Keeper>(std::in_place) : std::nullopt),
      leads_(launcher_.rank == 0),
      watchdog_(options.timeout_s > 0 ? Seconds(options.timeout_s) : kLongSilence, !options.records,
                {.on_activity = [this](const Stall& position) { on_activity(position); },
                 .on_tick = [this] { on_tick(); },
                 .on_stall = [this](const std::vector<Stall>& stalls) { on_stall(stalls); }}),
      post_(watchdog_.add_post()) {
  // A supervisor has the finished points already, and would take an interrupted rank for the cause.
  if (!options.records) catch_interrupts();
  for (const Variable& variable : options.inherited) {
    if (!environment_value(variable.name)) set_environment_value(variable);
  }
  apply(options.environment);
}

void JobMember::apply(const std::vector<Variable>& variables) {
  for (const Variable& variable : variables) {
    set_environment_value(variable);
    set_by_us_.push_back(variable.name);
  }
}

void JobMember::take_part(bool needs_mpi, const std::function<void()>& body) {
  try {
    post_.set_ranks(launcher_.rank * ranks_each_, ranks_each_);
    if (options_.records) hooks_.sink(Arrival{launcher_.rank, launcher_.size});
    post_.begin("joining the other ranks", Phase::meeting);
    bootstrap::JoinOptions how{
        options_.rendezvous ? options_.rendezvous : environment_value("COMMROOF_RENDEZVOUS"), needs_mpi};
    if (options_.timeout_s > 0) how.patience = Seconds(options_.timeout_s);
    job_ = bootstrap::join_ranks(launcher_, how);
    bootstrap::Group& processes = *job_.processes;
    leads_ = processes.rank() == 0;
    post_.set_ranks(processes.rank() * ranks_each_, ranks_each_);
    if (options_.processes.value_or(processes.size()) != processes.size()) {
      throw MeasurementError(fmt::format(
          "{} processes were asked for, but this one finds itself in a job of {}. The launcher started "
          "another number, or copies that did not join one job.",
          *options_.processes, processes.size()));
    }
    body();
    post_.begin("shutting down", Phase::meeting);
    processes.leave();
  } catch (const std::exception& error) {
    fail(post_, error);
  }
  if (keeper_) keeper_->expect_exit();
}

void JobMember::together(const std::string& activity, const std::function<void()>& step) {
  post_.begin(activity);
  std::string outcome;
  try {
    step();
  } catch (const Error& error) {
    outcome = encode_outcome(error);
  }
  post_.enter(Phase::meeting);
  const Strings outcomes = job_.processes->all_gather(outcome);
  const std::optional<std::size_t> process = process_to_blame(outcomes);
  if (!process) return;

  if (leads_) {
    Failure failure = failure_in(outcomes[*process]);
    failure.activity = activity;
    if (std::cmp_not_equal(std::ranges::count(outcomes, outcomes[*process]), outcomes.size())) {
      const auto others =
          static_cast<std::uint64_t>(std::ranges::count_if(outcomes, std::not_fn(&std::string::empty)) - 1);
      failure.rank = static_cast<int>(*process) * ranks_each_;
      failure.host = job_.hosts[*process];
      failure.message = fmt::format(
          "{}: {}{}", describe_ranks_on(*failure.rank, ranks_each_, *failure.host), failure.message,
          others > 0 ? fmt::format(" {} failed too.", counted(others, "other process")) : "");
    }
    // No thread can be stuck here, so the message may take the way that has room for a long one.
    if (options_.records) hooks_.sink(failure);
    hooks_.on_failure(failure);
    print_error(failure.message);
  }
  // A launcher ends all processes when one fails, so the words must be out first.
  job_.processes->barrier();
  job_.processes->leave();
  exit_quietly(static_cast<ExitCode>(outcomes[*process].front()));
}

void JobMember::fail(const bench::Watchdog::Post& post, const std::exception& error) {
  const Error own = as_error(error);
  end(located(own.failure(), post.position()), own.code());
}

void JobMember::end(const Failure& failure, ExitCode code) {
  // Never unlocked: of several threads that fail together, the first one speaks.
  static std::mutex first;
  first.lock();
  hooks_.on_failure(failure);
  if (options_.records) tell_supervisor(failure);
  print_error(failure.message);
  exit_quietly(code);
}

void JobMember::exit_quietly(ExitCode code) const {
  if (keeper_) keeper_->expect_exit();
  die_of_interrupt();
  _exit(static_cast<int>(code));
}

void JobMember::on_activity(const Stall& position) {
  const std::scoped_lock lock(mutex_);
  if (position.first_rank % ranks_each_ != 0) return;
  latest_ = position;
  latest_.ranks = ranks_each_;
  if (keeper_) keeper_->note_whereabouts(latest_);
  if (leads_ && options_.records) hooks_.sink(Heartbeat{position.activity});
}

void JobMember::on_tick() {
  hooks_.on_tick();
  const std::scoped_lock lock(mutex_);
  if (was_interrupted()) {
    if (leads_)
      end(located({Failure::Kind::interrupted, "it was interrupted, or its launcher ended the job."},
                  latest_),
          ExitCode::cannot_measure);
    std::this_thread::sleep_for(Seconds(0.5));  // For the first process to save its points.
    exit_quietly(ExitCode::cannot_measure);
  }
  if (leads_ && options_.records && since_heartbeat_.elapsed() > Seconds(1)) {
    hooks_.sink(Heartbeat{latest_.activity});
    since_heartbeat_.restart();
  }
}

void JobMember::on_stall(std::vector<Stall> stalls) {
  const Stall& worst = stalls.front();
  const auto describe = [&](Seconds silence) {
    return fmt::format("no progress for {:g} s; it is {}.", silence.count(), describe_phase(worst.phase));
  };
  if (options_.timeout_s == 0) {
    if (leads_ || worst.phase == Phase::blocked)
      print_diagnostic(fmt::format("warning: {}: {} With -T, such a run ends by itself.\n",
                                   printable(bench::whereabouts(worst)), printable(describe(kLongSilence))));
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
  const bool may_be_a_victim = worst.phase != Phase::blocked && launcher_.size > 1;
  end(located(
          {Failure::Kind::hung,
           fmt::format(
               "{}{} If this is merely slow, raise --timeout.", describe(Seconds(options_.timeout_s)),
               may_be_a_victim ? " If another rank has reported before this one, suspect that one." : "")},
          worst),
      ExitCode::cannot_measure);
}

}  // namespace commroof::worker
