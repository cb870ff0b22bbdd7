#include "supervisor/foreground_job.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "util/console.hpp"
#include "util/error.hpp"

namespace commroof::supervisor {
namespace {

/// Returns the exit code for a command that could not be started.
int try_to_become(const ChildCommand& command) {
  execute(command);
  const int error = errno;
  print_error(fmt::format("cannot start {}: {}.", command.words[0], errno_text(error)));
  return error == ENOENT ? 127 : 126;
}

/// The terminal signals the whole process group, so the job has that signal already. Only a hangup may go to
/// us alone.
bool has_reached_the_job(const siginfo_t& signal, pid_t job) {
  return signal.si_code == SI_KERNEL ? signal.si_signo != SIGHUP : signal.si_pid == job;
}

int wait_and_pass_on(const sigset_t& signals, pid_t job) {
  while (true) {
    if (int status = 0; waitpid(job, &status, WNOHANG) == job) return status;
    siginfo_t signal{};
    if (sigwaitinfo(&signals, &signal) > 0 && signal.si_signo != SIGCHLD && !has_reached_the_job(signal, job))
      kill(job, signal.si_signo);
  }
}

}  // namespace

int run_in_foreground(const ChildCommand& command) {
  sigset_t signals;
  sigset_t before;
  sigemptyset(&signals);
  for (const int number :
       {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT, SIGXCPU})
    sigaddset(&signals, number);
  // If SIGCHLD were ignored, the job's status would be thrown away.
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &signals, &before);
  std::array<int, 2> ends{-1, -1};
  const pid_t parent = getpid();
  const pid_t job = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (job < 0) throw MeasurementError(fmt::format("cannot start the job: {}.", errno_text(errno)));
  if (job == 0) {
    // No other way passes SIGKILL on.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    (void)std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    const int code = try_to_become(command);
    (void)write_all(ends[1], "failed");
    _exit(code);
  }
  close(ends[1]);
  const Descriptor failure(ends[0]);
  const bool has_started = read_rest(failure.get()).value_or("").empty();
  const int status = wait_and_pass_on(signals, job);
  if (!has_started) end_like(status);
  // Signals that came as the job ended are dropped, so that its summary is still written.
  for (const timespec now{}; sigtimedwait(&signals, nullptr, &now) > 0;) {
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  // A closed pipe must not replace the job's exit status.
  (void)std::signal(SIGPIPE, SIG_IGN);
  return status;
}

void end_like(int status) {
  if (!WIFSIGNALED(status)) _exit(WEXITSTATUS(status));
  // Our core would replace the job's.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  (void)std::signal(WTERMSIG(status), SIG_DFL);
  (void)raise(WTERMSIG(status));
  _exit(128 + WTERMSIG(status));
}

}  // namespace commroof::supervisor
