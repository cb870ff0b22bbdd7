#include "worker/debug_log_tap.hpp"

#include <sys/mman.h>

#include "readers/nccl_log/selection.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/regex.hpp"

namespace commroof::worker {

// A file in memory needs no writable folder, and is gone however the process ends.
DebugLogTap::DebugLogTap(bool logs_operations)
    : logs_operations_(logs_operations), file_(memfd_create("nccl-debug", MFD_CLOEXEC)) {
  if (!file_)
    throw MeasurementError(fmt::format("cannot create a file for NCCL's log: {}.", errno_text(errno)));
}

std::vector<Variable> DebugLogTap::settings() const {
  return {{"NCCL_DEBUG", "INFO"},
          {"NCCL_DEBUG_SUBSYS", logs_operations_ ? "INIT,ENV,GRAPH,TUNING,REG" : "INIT"},
          {"NCCL_DEBUG_FILE", path()}};
}

std::string DebugLogTap::path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

void DebugLogTap::forward() {
  const std::scoped_lock lock(mutex_);
  partial_line_ += read_rest(file_.get()).value_or("");
  const std::string lines = partial_line_.substr(0, partial_line_.rfind('\n') + 1);
  partial_line_.erase(0, lines.size());
  print_diagnostic(lines);
  if (Choice choice = readers::last_choice_in(lines); choice.algorithm) latest_ = std::move(choice);
}

Choice DebugLogTap::pop_choice() {
  forward();
  const std::scoped_lock lock(mutex_);
  return std::exchange(latest_, {});
}

std::optional<int> DebugLogTap::logged_nodes() const {
  static const Regex kNodes(R"( nRanks \d+ nNodes (\d+) )");
  const std::string log = read_file(path()).value_or("");
  const auto match = kNodes.search(log);
  return match ? parse_count((*match)[1]) : std::nullopt;
}

}  // namespace commroof::worker
