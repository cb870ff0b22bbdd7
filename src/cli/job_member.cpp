#include "cli/job_member.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

#include "cli/console.hpp"
#include "study/interrupt.hpp"

namespace commroof::cli {
namespace {

/// Without a timeout, a stall is still worth a word after this long.
constexpr Seconds kLongSilence{60};

ExitCode code_of(const std::exception& error) {
  const auto* const own = dynamic_cast<const Error*>(&error);
  return own != nullptr ? own->code() : ExitCode::cannot_measure;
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
  if (!options.records) study::catch_interrupts();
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
    job::JoinOptions how{options_.rendezvous ? options_.rendezvous : environment_value("COMMROOF_RENDEZVOUS"),
                         needs_mpi};
    if (options_.timeout_s > 0) how.patience = Seconds(options_.timeout_s);
    job_ = job::join_ranks(launcher_, how);
    job::Group& processes = *job_.processes;
    leads_ = processes.rank() == 0;
    post_.set_ranks(processes.rank() * ranks_each_, ranks_each_);
    if (options_.processes.value_or(processes.size()) != processes.size()) {
      throw MeasurementError(
          textf("{} processes were asked for, but this one finds itself in a job of {}. The launcher "
                "started another number, or copies that did not join one job.",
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

void JobMember::together(std::string activity, const std::function<void()>& step) {
  post_.begin(std::move(activity));
  std::string outcome;
  try {
    step();
  } catch (const Error& error) {
    outcome = static_cast<char>(error.code()) + std::string(error.what());
  }
  post_.enter(Phase::meeting);
  const Strings outcomes = job_.processes->all_gather(outcome);
  const auto first = std::ranges::find_if_not(outcomes, &std::string::empty);
  if (first == outcomes.end()) return;

  if (leads_) {
    const auto process = static_cast<std::size_t>(first - outcomes.begin());
    const auto others = static_cast<std::uint64_t>(
        std::count_if(first + 1, outcomes.end(), std::not_fn(&std::string::empty)));
    std::string message = first->substr(1);
    if (std::cmp_not_equal(std::ranges::count(outcomes, *first), outcomes.size())) {
      message =
          textf("{}: {}{}",
                describe_ranks_on(static_cast<int>(process) * ranks_each_, ranks_each_, job_.hosts[process]),
                message, others > 0 ? textf(" {} failed too.", counted(others, "other process")) : "");
    }
    hooks_.on_failure(message);
    print_error(message);
  }
  // A launcher ends all processes when one fails, so the words must be out first.
  job_.processes->barrier();
  job_.processes->leave();
  exit_quietly(static_cast<ExitCode>(first->front()));
}

void JobMember::fail(const bench::Watchdog::Post& post, const std::exception& error) {
  end(textf("{}: {}", bench::whereabouts(post.position()), error.what()), code_of(error));
}

void JobMember::end(const std::string& message, ExitCode code) {
  // Never unlocked: of several threads that fail together, the first one speaks.
  static std::mutex first;
  first.lock();
  hooks_.on_failure(message);
  print_error(message);
  exit_quietly(code);
}

void JobMember::exit_quietly(ExitCode code) const {
  if (keeper_) keeper_->expect_exit();
  study::die_of_interrupt();
  _exit(static_cast<int>(code));
}

void JobMember::on_activity(const Stall& position) {
  const std::scoped_lock lock(mutex_);
  if (position.first_rank % ranks_each_ != 0) return;
  latest_ = position;
  latest_.ranks = ranks_each_;
  if (keeper_) keeper_->note_whereabouts(bench::whereabouts(latest_));
  if (leads_ && options_.records) hooks_.sink(Heartbeat{position.activity});
}

void JobMember::on_tick() {
  hooks_.on_tick();
  const std::scoped_lock lock(mutex_);
  if (study::was_interrupted()) {
    if (leads_)
      end(bench::whereabouts(latest_) + ": it was interrupted, or its launcher ended the job.",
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
    return textf("{}: no progress for {:g} s; it is {}.", bench::whereabouts(worst), silence.count(),
                 describe_phase(worst.phase));
  };
  if (options_.timeout_s == 0) {
    if (leads_ || worst.phase == Phase::blocked)
      print_diagnostic(
          textf("warning: {} With -T, such a run ends by itself.\n", printable(describe(kLongSilence))));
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
  end(textf("{}{} If this is merely slow, raise --timeout.", describe(Seconds(options_.timeout_s)),
            may_be_a_victim ? " If another rank has reported before this one, suspect that one." : ""),
      ExitCode::cannot_measure);
}

}  // namespace commroof::cli
