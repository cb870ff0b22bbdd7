#pragma once

#include "protocol/record.hpp"

namespace commroof::worker {

/// Says which ranks failed and in what. The message of a refusal stays bare: which rank met it first is
/// chance.
Failure located(Failure failure, const Stall& position);

/// Sends the failure as a record on standard error. It takes no lock, so it works when a thread is stuck.
void tell_supervisor(const Failure& failure);

/// Forks, and stays behind to say so if the process is killed, crashes or is ended by a library. Launchers
/// tell that each in their own words or not at all, and none knows what the rank was doing.
class Keeper {
 public:
  /// Returns in the child, which must have had one thread. Neither process outlives its parent.
  Keeper();

  void note_whereabouts(const Stall& position) const;
  /// The exit that follows needs no explanation.
  void expect_exit() const;

 private:
  struct Board;
  Board* board_;  ///< Shared by both processes for as long as they live.
};

}  // namespace commroof::worker
