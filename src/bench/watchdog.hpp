#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "core/clock.hpp"

namespace commroof::bench {

/// Prints the error and ends the process at once. Unwinding would wait for collectives that may never finish.
[[noreturn]] void abort_worker(const std::string& message);

/// Ends the process, saying what it was doing, when it makes no progress within the timeout.
class Watchdog {
 public:
  /// A timeout of 0 never expires. `heartbeat` is called about once a second from another thread.
  Watchdog(Seconds timeout, std::function<void()> heartbeat);

  void set_identity(std::string identity);
  /// Counts as progress.
  void begin(std::string activity);
  void progress();
  /// Such as "rank 1 on node7, while measuring all_reduce of 16 MiB".
  [[nodiscard]] std::string whereabouts() const;

 private:
  void watch(const std::stop_token& stop);

  Seconds timeout_;
  std::function<void()> heartbeat_;
  mutable std::recursive_mutex mutex_;
  std::condition_variable_any wake_;
  std::string identity_;
  std::string activity_ = "starting";
  Stopwatch since_progress_;
  std::jthread thread_;  // Last, so that it stops before the rest goes.
};

}  // namespace commroof::bench
