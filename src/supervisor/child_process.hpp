#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <optional>

#include "util/environment.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace commroof::supervisor {

struct ChildCommand {
  Strings words{};                      ///< The first is the program's path, or its name on the PATH.
  std::vector<Variable> environment{};  ///< These are added to the supervisor's own.
};

/// Replaces this process. It returns only if that fails, with errno set.
void execute(ChildCommand command);

/// The child runs in a process group of its own, which the destructor kills.
class ChildProcess {
 public:
  explicit ChildProcess(const ChildCommand& command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// Returns the pipes of stdout and stderr for poll(), with -1 for one that has ended.
  [[nodiscard]] std::array<int, 2> descriptors() const {
    return {streams_[0].pipe.get(), streams_[1].pipe.get()};
  }
  /// Passes on the complete lines that have arrived, and never blocks.
  void read_lines(const std::function<void(std::string_view)>& on_line);

  /// Returns the status from waitpid(), or nothing while the child runs.
  std::optional<int> status();
  void signal(int number);

 private:
  struct OutputPipe {
    Descriptor pipe;
    std::string partial_line;
  };

  pid_t pid_ = -1;
  std::optional<int> status_;
  std::array<OutputPipe, 2> streams_;
};

}  // namespace commroof::supervisor
