#include "supervisor/supervisor.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <utility>

#include "protocol/record_stream.hpp"
#include "supervisor/hang.hpp"
#include "supervisor/launcher_output.hpp"
#include "util/secrets.hpp"
#include "util/signals.hpp"

namespace commroof::supervisor {
namespace {

/// Workers get this long to report a failure or to exit, before the supervisor goes on without them.
constexpr Seconds kGrace{3};

class Supervisor {
 public:
  Supervisor(const std::vector<ChildCommand>& commands, const SupervisorOptions& options)
      : commands_(commands), options_(options), hosts_by_rank_(options.hosts_by_rank) {
    for (const ChildCommand& command : commands) {
      options_.on_line("$ " + shell_command(without_secrets(command.words)));
      children_.emplace_back(command);
    }
  }

  std::optional<Error> run() {
    while (!failure_ && step()) check_for_failure();
    if (!failure_) check_for_failure();
    // A site's wrapper around the launcher may lose the exit code.
    if (reported_) fail(*reported_);
    if (!failure_) return std::nullopt;
    // A launcher passes SIGTERM on to its ranks, which SIGKILL would orphan.
    signal_all_and_wait(SIGTERM);
    signal_all_and_wait(SIGKILL);
    return failure_;
  }

 private:
  /// Waits briefly for output and handles it. Returns false once every child has ended.
  bool step() {
    const bool running = std::ranges::any_of(children_, [](ChildProcess& child) { return !child.status(); });
    std::vector<pollfd> watched;
    for (const ChildProcess& child : children_) {
      for (const int descriptor : child.descriptors()) watched.push_back({descriptor, POLLIN, 0});
    }
    if (running) poll(watched.data(), watched.size(), 20);
    read_output();
    if (!failure_) guarded(options_.on_tick);
    return running;
  }

  void read_output() {
    for (ChildProcess& child : children_)
      child.read_lines([this](std::string_view line) { handle_line(line); });
  }

  void handle_line(std::string_view line) {
    guarded([&] {
      if (records_.parse_line(line)) return;
      if (!options_.has_records) silence_.restart();
      output_.add_line(line, has_ended());
      options_.on_line(line);
    });
  }

  void guarded(const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      // After a lost record, later ones could land in the wrong run.
      records_broken_ = true;
      fail(at_last_activity(error.failure()), error.code());
    }
  }

  void handle_record(const Record& record) {
    silence_.restart();
    if (const auto* failure = std::get_if<Failure>(&record)) {
      // What the others report later is the effect of the first one's exit.
      if (reported_) return;
      reported_ = *failure;
      since_report_.restart();
      return;
    }
    if (const auto* beat = std::get_if<Heartbeat>(&record)) activity_ = beat->activity;
    if (const auto* arrival = std::get_if<ProcessStarted>(&record)) {
      is_unstarted_.resize(std::max(is_unstarted_.size(), static_cast<std::size_t>(arrival->processes)),
                           true);
      is_unstarted_.at(static_cast<std::size_t>(arrival->process)) = false;
    }
    if (const auto* stall = std::get_if<Stall>(&record)) {
      if (stalls_.empty()) since_first_stall_.restart();
      stalls_.push_back(*stall);
    }
    if (const auto* device = std::get_if<Device>(&record)) {
      const auto rank = static_cast<std::size_t>(device->rank);
      hosts_by_rank_.resize(std::max(hosts_by_rank_.size(), rank + 1));
      hosts_by_rank_[rank] = device->host;
    }
    if (!records_broken_) options_.on_record(record);
  }

  bool has_ended() {
    return std::ranges::any_of(children_, [](ChildProcess& child) { return child.status().has_value(); });
  }

  [[nodiscard]] Failure at_last_activity(Failure failure) const {
    if (activity_.empty()) return failure;
    failure.message += fmt::format(" Rank 0 was {}.", activity_);
    failure.activity = activity_;
    return failure;
  }

  void fail(const Failure& failure, ExitCode code = ExitCode::cannot_measure) {
    if (!failure_) failure_ = Error(code, failure);
  }

  /// Under load, mpirun often ends without saying which process failed.
  [[nodiscard]] std::string describe_unstarted_ranks() const {
    std::vector<int> ranks;
    for (std::size_t rank = 0; rank < is_unstarted_.size(); ++rank) {
      if (is_unstarted_[rank]) ranks.push_back(static_cast<int>(rank));
    }
    if (ranks.empty() || output_.names_failed_process() || children_.size() > 1) return "";
    return fmt::format(" There was no sign that {} started.", describe_ranks(ranks, hosts_by_rank_));
  }

  /// Explains the end of a process for which no worker has reported a failure.
  [[nodiscard]] Failure explain_exit(std::size_t child, int status) const {
    const std::string& program = commands_[child].words.front();
    const bool is_a_rank = children_.size() > 1;
    const std::string who = is_a_rank ? describe_ranks_on(static_cast<int>(child), 1, host_name())
                                      : program.substr(program.rfind('/') + 1);
    Failure failure =
        at_last_activity({Failure::Kind::crashed, fmt::format("{} {}.{}", who, describe_exit_status(status),
                                                              describe_unstarted_ranks())});
    if (is_a_rank) {
      failure.rank = static_cast<int>(child);
      failure.host = host_name();
    }
    if (const std::optional<int> rank = output_.failed_rank()) {
      failure.rank = rank;
      if (std::cmp_less(*rank, hosts_by_rank_.size()))
        failure.host = hosts_by_rank_[static_cast<std::size_t>(*rank)];
      failure.message += fmt::format(" The first to fail was {}.", describe_ranks({*rank}, hosts_by_rank_));
    } else if (const std::string quote = output_.quote(); !quote.empty()) {
      failure.message += " Its output was: " + quote;
    }
    return failure;
  }

  void check_exit(std::size_t child) {
    const int status = children_[child].status().value_or(0);
    if (status == 0) return;
    read_output();
    if (!reported_) {
      fail(explain_exit(child, status));
      return;
    }
    const bool is_bad_input =
        WIFEXITED(status) && WEXITSTATUS(status) == static_cast<int>(ExitCode::bad_input);
    fail(*reported_, is_bad_input ? ExitCode::bad_input : ExitCode::cannot_measure);
  }

  void check_for_failure() {
    if (was_interrupted())
      fail(at_last_activity({Failure::Kind::interrupted, "the measurement was interrupted."}));
    if (!stalls_.empty() && (silent_ranks(stalls_).empty() || since_first_stall_.elapsed() > kGrace))
      fail(explain_hang(stalls_, hosts_by_rank_, options_.timeout));
    for (std::size_t child = 0; child < children_.size() && !failure_; ++child) check_exit(child);
    // Not every launcher ends a job when one of its processes fails.
    if (reported_ && since_report_.elapsed() > kGrace) fail(*reported_);
    if (options_.timeout > Seconds::zero() && silence_.elapsed() > options_.timeout + kGrace) {
      fail(at_last_activity(
          {Failure::Kind::hung,
           fmt::format(
               "the job timed out: the workers were silent for {:.0f} s.{}", silence_.elapsed().count(),
               activity_.empty() ? " None had started, so the launcher may be waiting for a host or a queue."
                                 : "")}));
    }
  }

  void signal_all_and_wait(int signal) {
    for (ChildProcess& child : children_) child.signal(signal);
    const Stopwatch waited;
    while (step() && waited.elapsed() < kGrace) {
    }
  }

  const std::vector<ChildCommand>& commands_;
  const SupervisorOptions& options_;
  std::deque<ChildProcess> children_;
  RecordReader records_{[this](const Record& record) { handle_record(record); }};
  Stopwatch silence_;
  Strings hosts_by_rank_;
  std::string activity_;
  std::vector<bool> is_unstarted_;
  std::vector<Stall> stalls_;
  Stopwatch since_first_stall_;
  std::optional<Failure> reported_;  ///< This is the first failure that a worker reported.
  Stopwatch since_report_;
  LauncherOutput output_;
  std::optional<Error> failure_;
  bool records_broken_ = false;
};

}  // namespace

std::optional<Error> supervise(const std::vector<ChildCommand>& commands, const SupervisorOptions& options) {
  return Supervisor(commands, options).run();
}

}  // namespace commroof::supervisor
