#pragma once

#include <optional>

#include "util/text.hpp"

namespace commroof::supervisor {

/// Keeps the lines of a launcher or an external program that are worth quoting if it fails.
class LauncherOutput {
 public:
  /// A row of a result table discards the lines before it, unless a process has already ended.
  void add_line(std::string_view line, bool has_ended);

  [[nodiscard]] bool names_failed_process() const { return !failed_process_line_.empty(); }
  /// Only Open MPI's messages give the rank.
  [[nodiscard]] std::optional<int> failed_rank() const;
  /// Returns the line that names the failed process, or else the first few since the last row of a table.
  [[nodiscard]] std::string quote() const;

 private:
  Strings first_lines_;
  std::string failed_process_line_;
};

}  // namespace commroof::supervisor
