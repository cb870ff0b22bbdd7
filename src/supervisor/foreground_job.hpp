#pragma once

// Runs a user's own command as if commroof were not there.

#include "supervisor/child_process.hpp"

namespace commroof::supervisor {

/// The job keeps the terminal, the open files and the process group, and gets the signals that are sent to
/// this process. Returns its status from waitpid(), and exits with 126 or 127, as a shell does, if it cannot
/// be started.
int run_in_foreground(const ChildCommand& command);

/// Exits with the same code, or dies of the same signal.
[[noreturn]] void end_like(int status);

}  // namespace commroof::supervisor
