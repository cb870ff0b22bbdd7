#pragma once

#include "util/environment.hpp"

namespace commroof::worker {

/// The options of any command that runs as one of a job's processes.
struct JobOptions {
  double timeout_s = 0;
  std::optional<std::string> rendezvous{};
  std::vector<Variable> environment{};
  std::vector<Variable> inherited{};  ///< From the supervisor's environment; a host's own value stays.
  std::optional<int> processes{};     ///< As many as the supervisor asked its launcher for.
  bool records = false;
};

}  // namespace commroof::worker
