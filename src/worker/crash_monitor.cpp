#include "worker/crash_monitor.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "bench/watchdog.hpp"
#include "protocol/record_stream.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/signals.hpp"

namespace commroof::worker {

Failure located(Failure failure, const Stall& position) {
  if (failure.kind != Failure::Kind::unsupported)
    failure.message = fmt::format("{}: {}", bench::whereabouts(position), failure.message);
  failure.rank = position.first_rank;
  failure.host = position.host;
  failure.activity = position.activity;
  return failure;
}

void tell_supervisor(const Failure& failure) { print_diagnostic(failure_line(failure)); }

struct Keeper::Board {
  int first_rank;
  int ranks;
  std::array<char, 256> activity;
  bool expects_exit;
};

Keeper::Keeper()
    : board_(static_cast<Board*>(
          mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const pid_t keeper = getpid();
  const pid_t child = board_ == MAP_FAILED ? -1 : fork();
  if (child < 0) throw MeasurementError(fmt::format("cannot start a worker: {}.", errno_text(errno)));
  constexpr int kFailed = static_cast<int>(ExitCode::cannot_measure);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != keeper) _exit(kFailed);
    return;
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (board_->expects_exit && WIFEXITED(status)) _exit(WEXITSTATUS(status));
  const bool by_sigkill = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  Failure failure{Failure::Kind::crashed,
                  fmt::format("it {}.{}", describe_exit_status(status),
                              by_sigkill ? " If no one did that, the host may have run out of memory." : "")};
  if (board_->ranks > 0)
    failure = located(failure, {board_->first_rank, board_->ranks, host_name(), board_->activity.data()});
  tell_supervisor(failure);
  print_error(failure.message);
  _exit(kFailed);
}

void Keeper::note_whereabouts(const Stall& position) const {
  board_->first_rank = position.first_rank;
  board_->ranks = position.ranks;
  board_->activity.at(position.activity.copy(board_->activity.data(), board_->activity.size() - 1)) = '\0';
}

void Keeper::expect_exit() const { board_->expects_exit = true; }

}  // namespace commroof::worker
