#include "bench/watchdog.hpp"

#include <unistd.h>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/record.hpp"
#include "core/text.hpp"

namespace commroof::bench {

void abort_worker(const std::string& message) {
  // Never unlocked: of several threads that fail together, the first one speaks.
  static std::mutex first;
  first.lock();
  (void)write_all(STDERR_FILENO, textf("{}{}\n", kErrorPrefix, printable(message)));
  _exit(static_cast<int>(ExitCode::cannot_measure));
}

Watchdog::Watchdog(Seconds timeout, std::function<void()> heartbeat)
    : timeout_(timeout),
      heartbeat_(std::move(heartbeat)),
      identity_("a worker on " + host_name()),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::set_identity(std::string identity) {
  const std::scoped_lock lock(mutex_);
  identity_ = std::move(identity);
}

void Watchdog::begin(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
  since_progress_.restart();
}

void Watchdog::progress() {
  const std::scoped_lock lock(mutex_);
  since_progress_.restart();
}

std::string Watchdog::whereabouts() const {
  const std::scoped_lock lock(mutex_);
  return textf("{}, while {}", identity_, activity_);
}

void Watchdog::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    if (timeout_ > Seconds::zero() && since_progress_.elapsed() > timeout_) {
      abort_worker(textf("{}: no progress for {:g} s. If this is merely slow, raise --timeout.",
                         whereabouts(), timeout_.count()));
    }
    heartbeat_();
  }
}

}  // namespace commroof::bench
