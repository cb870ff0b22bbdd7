#include "supervisor/child_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "protocol/record_stream.hpp"
#include "util/error.hpp"

namespace commroof::supervisor {
namespace {

/// The supervisor has one thread, so the child may allocate before it calls exec.
[[noreturn]] void exec_in_child(const ChildCommand& command, const std::array<Descriptor, 2>& outputs,
                                pid_t parent) {
  // A process group of its own keeps the terminal's Ctrl-C away, so that the supervisor can end it cleanly.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(1);
  if (const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC); nothing >= 0) dup2(nothing, STDIN_FILENO);
  dup2(outputs[0].get(), STDOUT_FILENO);
  dup2(outputs[1].get(), STDERR_FILENO);
  execute(command);
  (void)write_all(
      STDERR_FILENO,
      failure_line({.message = fmt::format("cannot start {}: {}.", command.words[0], errno_text(errno))}));
  _exit(static_cast<int>(ExitCode::cannot_measure));
}

}  // namespace

void execute(ChildCommand command) {
  for (const Variable& variable : command.environment) set_environment_value(variable);
  std::vector<char*> arguments;
  for (std::string& word : command.words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
}

ChildProcess::ChildProcess(const ChildCommand& command) {
  const auto fail = [] {
    throw MeasurementError(fmt::format("cannot start a worker: {}.", errno_text(errno)));
  };
  std::array<Descriptor, 2> outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail();
    streams_.at(i).pipe = Descriptor(ends[0]);
    outputs.at(i) = Descriptor(ends[1]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) fail();
  if (pid_ == 0) exec_in_child(command, outputs, parent);
  setpgid(pid_, pid_);
}

ChildProcess::~ChildProcess() {
  if (status()) return;
  signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void ChildProcess::read_lines(const std::function<void(std::string_view)>& on_line) {
  constexpr std::size_t kMaxLineBytes = 1 << 20;
  std::array<char, 1 << 16> chunk{};
  for (auto& [pipe, pending] : streams_) {
    // The reads are bounded, so that a flood of output cannot keep the supervisor from its deadlines.
    for (int reads = 0; pipe && reads < 16; ++reads) {
      const ssize_t count = read(pipe.get(), chunk.data(), chunk.size());
      if (count < 0) break;
      if (count == 0) pipe = Descriptor();
      pending.append(chunk.data(), static_cast<std::size_t>(count));
      if ((count == 0 && !pending.empty()) || pending.size() > kMaxLineBytes) pending += '\n';
      const std::size_t end = pending.rfind('\n');
      if (end == std::string::npos) continue;
      const std::string lines = pending.substr(0, end);
      pending.erase(0, end + 1);
      for (const std::string_view line : split(lines, '\n')) on_line(line);
    }
  }
}

std::optional<int> ChildProcess::status() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  return status_;
}

void ChildProcess::signal(int number) {
  if (!status()) kill(-pid_, number);
}

}  // namespace commroof::supervisor
