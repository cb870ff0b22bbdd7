#pragma once

#include <string>

namespace commroof {

/// From here on Ctrl-C, SIGTERM and SIGHUP only set a flag, so that finished points can be saved.
void catch_interrupts();
/// Returns 0 if no signal has been caught.
int interrupting_signal();
inline bool was_interrupted() { return interrupting_signal() != 0; }
/// Raises a caught signal again, because a shell leaves a loop only if the command died of the signal.
void die_of_interrupt();

/// Turns a status from waitpid into "exited with code 1" or "was killed by signal 9 (Killed)".
std::string describe_exit_status(int status);

}  // namespace commroof
