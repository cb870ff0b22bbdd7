#pragma once

#include <functional>
#include <optional>

#include "protocol/record.hpp"
#include "supervisor/child_process.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

namespace commroof::supervisor {

struct SupervisorOptions {
  Seconds timeout;  ///< The workers get a few seconds beyond their own timeout, to say what they were doing.
  std::function<void(const Record&)> on_record = [](const Record& /*record*/) {};
  std::function<void(std::string_view)> on_line = [](std::string_view /*line*/) {};
  Strings hosts_by_rank{};                ///< It may be empty, since the workers report their hosts too.
  bool has_records = true;                ///< If not, any line is a sign of life.
  std::function<void()> on_tick = [] {};  ///< It runs after each batch of output, and at least every 20 ms.
};

/// Runs the commands together until all have ended. A failure, silence or an interrupt ends the rest.
/// Returns what went wrong, if anything.
std::optional<Error> supervise(const std::vector<ChildCommand>& commands, const SupervisorOptions& options);

}  // namespace commroof::supervisor
