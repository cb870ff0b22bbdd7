#include "worker/crash_monitor.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "bench/watchdog.hpp"
#include "protocol/record_stream.hpp"
#include "util/console.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/signals.hpp"

namespace commroof::worker {

Failure with_location(Failure failure, const Stall& status) {
  if (failure.kind != Failure::Kind::unsupported)
    failure.message = fmt::format("{}: {}", bench::describe_status(status), failure.message);
  failure.rank = status.first_rank;
  failure.host = status.host;
  failure.activity = status.activity;
  return failure;
}

void tell_supervisor(const Failure& failure) { print_diagnostic(failure_line(failure)); }

struct CrashMonitor::SharedStatus {
  int first_rank;
  int ranks;
  std::array<char, 256> activity;
  bool expects_exit;
};

CrashMonitor::CrashMonitor()
    : shared_(static_cast<SharedStatus*>(
          mmap(nullptr, sizeof(SharedStatus), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const pid_t parent = getpid();
  const pid_t child = shared_ == MAP_FAILED ? -1 : fork();
  if (child < 0) throw MeasurementError(fmt::format("cannot start a worker: {}.", errno_text(errno)));
  constexpr int kFailed = static_cast<int>(ExitCode::cannot_measure);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(kFailed);
    return;
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (shared_->expects_exit && WIFEXITED(status)) _exit(WEXITSTATUS(status));
  Failure failure{Failure::Kind::crashed, fmt::format("it {}.", describe_exit_status(status))};
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
    failure.message += " Unless someone killed it, the host may have run out of memory.";
  const Stall last{shared_->first_rank, shared_->ranks, host_name(), shared_->activity.data()};
  if (last.ranks > 0) failure = with_location(failure, last);
  tell_supervisor(failure);
  print_error(failure.message);
  _exit(kFailed);
}

void CrashMonitor::set_status(const Stall& status) const {
  shared_->first_rank = status.first_rank;
  shared_->ranks = status.ranks;
  shared_->activity.at(status.activity.copy(shared_->activity.data(), shared_->activity.size() - 1)) = '\0';
}

void CrashMonitor::expect_exit() const { shared_->expects_exit = true; }

}  // namespace commroof::worker
