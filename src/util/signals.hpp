#pragma once

#include <string>

namespace commroof {

/// From here on Ctrl-C, SIGTERM and SIGHUP only set a flag, so that finished points can be saved.
void catch_interrupts();
/// 0 if there was none.
int interrupting_signal();
inline bool was_interrupted() { return interrupting_signal() != 0; }
/// If there was one. A shell leaves a loop only if the command died of the signal.
void die_of_interrupt();

/// Of a status from waitpid: "exited with code 1", "was killed by signal 9 (Killed)".
std::string describe_exit_status(int status);

}  // namespace commroof
