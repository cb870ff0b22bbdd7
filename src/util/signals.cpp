#include "util/signals.hpp"

#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <initializer_list>

#include "util/text.hpp"

namespace commroof {
namespace {

std::atomic<int> interrupted = 0;

}  // namespace

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Under nohup.
    action.sa_handler = [](int caught) { interrupted = caught; };
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

int interrupting_signal() { return interrupted; }

void die_of_interrupt() {
  if (was_interrupted() && std::signal(interrupted, SIG_DFL) != SIG_ERR) (void)raise(interrupted);
}

std::string describe_exit_status(int status) {
  if (WIFSIGNALED(status))
    return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  return fmt::format("exited with code {}", WEXITSTATUS(status));
}

}  // namespace commroof
