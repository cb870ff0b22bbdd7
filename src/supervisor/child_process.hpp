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
  Strings words{};                      ///< The first is the program's path.
  std::vector<Variable> environment{};  ///< Beyond the supervisor's own.
};

/// A child process in a process group of its own, whose output is read line by line. It does not outlive
/// this.
class ChildProcess {
 public:
  explicit ChildProcess(const ChildCommand& command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// For poll(); -1 once a stream has ended.
  [[nodiscard]] std::array<int, 2> descriptors() const {
    return {streams_[0].pipe.get(), streams_[1].pipe.get()};
  }
  /// Passes on the whole lines that have arrived. Never waits.
  void read_lines(const std::function<void(std::string_view)>& on_line);

  /// As from waitpid; nothing while it runs.
  std::optional<int> status();
  void signal(int number);

 private:
  struct Stream {
    Descriptor pipe;
    std::string partial_line;
  };

  pid_t pid_ = -1;
  std::optional<int> status_;
  std::array<Stream, 2> streams_;
};

}  // namespace commroof::supervisor
