#pragma once

#include <optional>

#include "util/text.hpp"

namespace commroof::supervisor {

/// What a launcher or another foreign program printed, to quote when it fails and no worker has said why.
class LauncherOutput {
 public:
  /// `has_ended` tells that a process has exited, after which no row of a table clears what was said.
  void take(std::string_view line, bool has_ended);

  [[nodiscard]] bool names_failed_process() const { return !failed_process_line_.empty(); }
  /// Known only from Open MPI.
  [[nodiscard]] std::optional<int> failed_rank() const;
  /// The line that names the culprit, or else the first few since the last row of a table.
  [[nodiscard]] std::string quote() const;

 private:
  Strings first_lines_;
  std::string failed_process_line_;
};

}  // namespace commroof::supervisor
