#include "cli/keeper.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "cli/console.hpp"
#include "core/error.hpp"
#include "study/child.hpp"

namespace commroof::cli {

struct Keeper::Board {
  std::array<char, 512> whereabouts;
  bool expects_exit;
};

Keeper::Keeper()
    : board_(static_cast<Board*>(
          mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const pid_t keeper = getpid();
  const pid_t child = board_ == MAP_FAILED ? -1 : fork();
  if (child < 0) throw MeasurementError(textf("cannot start a worker: {}.", errno_text(errno)));
  constexpr int kFailed = static_cast<int>(ExitCode::cannot_measure);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != keeper) _exit(kFailed);
    return;
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (board_->expects_exit && WIFEXITED(status)) _exit(WEXITSTATUS(status));
  const bool by_sigkill = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  print_error(textf("{}: it {}.{}", board_->whereabouts.data(), study::describe_status(status),
                    by_sigkill ? " If no one did that, the host may have run out of memory." : ""));
  _exit(kFailed);
}

void Keeper::note_whereabouts(std::string_view text) const {
  board_->whereabouts.at(text.copy(board_->whereabouts.data(), board_->whereabouts.size() - 1)) = '\0';
}

void Keeper::expect_exit() const { board_->expects_exit = true; }

}  // namespace commroof::cli
