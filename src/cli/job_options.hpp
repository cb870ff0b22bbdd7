#pragma once

#include "cli/command.hpp"
#include "core/environment.hpp"

namespace commroof::cli {

/// The options of any command that runs as one of a job's processes.
struct JobOptions {
  double timeout_s = 0;
  std::optional<std::string> rendezvous{};
  std::vector<Variable> environment{};
  std::vector<Variable> inherited{};  ///< From the supervisor's environment; a host's own value stays.
  std::optional<int> processes{};     ///< As many as the supervisor asked its launcher for.
  bool records = false;

  void add_to(std::vector<Option>& options);
};

}  // namespace commroof::cli
