#pragma once

#include "protocol/record.hpp"

namespace commroof::worker {

/// Adds the ranks, host and activity. A refusal's message stays as it is, since any rank may meet it first.
Failure with_location(Failure failure, const Stall& status);

/// Sends the failure as a record on standard error. It takes no lock, so it works when a thread is stuck.
void tell_supervisor(const Failure& failure);

/// Forks. The parent waits, and reports if the child is killed, crashes or is ended by a library. Launchers
/// report that in their own words or not at all, and none knows what the rank was doing.
class CrashMonitor {
 public:
  /// Returns only in the child. The process must have one thread. Neither process outlives its parent.
  CrashMonitor();

  void set_status(const Stall& status) const;
  /// Tells the parent that the coming exit needs no explanation.
  void expect_exit() const;

 private:
  struct SharedStatus;
  SharedStatus* shared_;  ///< Both processes map it for as long as they live.
};

}  // namespace commroof::worker
