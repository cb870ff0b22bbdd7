#pragma once

#include <functional>

#include "supervisor/layout.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

namespace commroof::supervisor {

struct Progress {
  std::string stage{};
  std::string detail{};
  std::optional<double> fraction_done{};
  std::optional<Seconds> time_left{};
};

/// What a measurement of several arms is given.
struct JobContext {
  Layout layout{};
  Seconds timeout{};
  std::string log_folder{};
  bool replaces_logs = false;  ///< If not, a log whose name is taken gets a number.
  std::function<void(const Progress&)> on_progress{};
  std::function<void(const Result&)> on_checkpoint{};  ///< Saves what is finished so far.
};

struct JobResult {
  std::optional<Error> failure{};
  Run logged{};                         ///< The NICs, transports and clues in NCCL's debug lines.
  std::optional<bool> enables_ll128{};  ///< By NCCL's table of algorithms, if it logged one.
  std::string log_path{};

  /// Whether it is pointless to start another arm: the user has interrupted, or the disk is full.
  [[nodiscard]] bool is_fatal() const;
};

/// For timed arms: it overrides a louder level from the environment or nccl.conf, since logging slows every
/// operation.
inline constexpr const char* kQuietNccl = "NCCL_DEBUG=WARN";

/// Runs `commroof bench` with these arguments in fresh processes, and keeps their output in `name`.log.
/// If `on_record` adds the points to `growing`, that is saved as they come, in case the supervisor is killed.
JobResult run_bench(const JobContext& context, const std::string& name, const Strings& arguments,
                   const std::function<void(const Record&)>& on_record, const Result* growing = nullptr);

/// What `run_bench` starts. `folder` is private to the workers.
std::vector<ChildCommand> bench_commands(const Layout& layout, const Strings& arguments, Seconds timeout,
                                       const std::string& folder);

/// Runs another tool in the same way.
JobResult run_external(const JobContext& context, const std::string& name, const ChildCommand& command);

}  // namespace commroof::supervisor
