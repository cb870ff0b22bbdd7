#pragma once

#include <functional>
#include <optional>

#include "protocol/record.hpp"
#include "supervisor/child_process.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

namespace commroof::supervisor {

struct SupervisorOptions {
  Seconds timeout;  ///< The workers' own. They get a few seconds more, to say what they were doing.
  std::function<void(const Record&)> on_record;
  std::function<void(std::string_view)> on_line;  ///< All other output.
  Strings hosts_by_rank{};                        ///< As far as it is known before the workers tell.
  bool has_records = true;                        ///< If not, any line is a sign of life.
  std::function<void()> on_tick = [] {};  ///< After each batch of output, and every 20 ms without any.
};

/// Runs the commands together until all have ended. A failure, silence or an interrupt ends the rest.
/// Returns what went wrong, if anything.
std::optional<Error> supervise(const std::vector<ChildCommand>& commands, const SupervisorOptions& options);

}  // namespace commroof::supervisor
