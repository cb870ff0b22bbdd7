#include "study/interrupt.hpp"

#include <csignal>
#include <initializer_list>

namespace commroof::study {
namespace {

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Under nohup.
    action.sa_handler = [](int /*number*/) { interrupted = 1; };
    sigaction(number, &action, nullptr);
  }
}

bool was_interrupted() { return interrupted != 0; }

}  // namespace commroof::study
