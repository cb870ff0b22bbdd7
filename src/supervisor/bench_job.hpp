#pragma once

// A job is one launch of `commroof bench` in fresh worker processes, with a log file of its own.

#include <functional>

#include "protocol/trial.hpp"
#include "result/datatype.hpp"
#include "supervisor/layout.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"

namespace commroof::supervisor {

struct BenchRequest {
  struct Sampling {
    double interval_percent = 1;
    double point_time_s = 0.5;
  };

  std::vector<Collective> collectives{Collective::all_reduce};
  SizeRange sizes{};
  std::vector<Trial> trials{};  ///< If there are any, they replace `sizes`.
  Datatype datatype = Datatype::float32;
  std::vector<Launch> launches{Launch::eager};
  std::optional<Placement> placement{};  ///< Both placements are measured if it is unset.
  Registration registration = Registration::none;
  std::vector<Variable> environment{};
  bool is_trace = false;  ///< A trace runs each point once, untimed, and has NCCL log the algorithm.
  std::optional<Sampling> adaptive{};
  Strings more_flags{};

  /// Overrides a louder NCCL_DEBUG from the environment or nccl.conf, since logging slows every operation.
  void silence_nccl() { environment.push_back({"NCCL_DEBUG", "WARN"}); }
  [[nodiscard]] Strings to_arguments() const;
};

struct Progress {
  std::string stage{};
  std::string detail{};
  std::optional<double> fraction_done{};
  std::optional<Seconds> time_left{};
};

/// All jobs of one command share this.
struct JobContext {
  Layout layout{};
  Seconds timeout{};
  std::string log_folder{};
  bool replaces_logs = false;  ///< If not, a log whose name is taken gets a number.
  std::function<void(const Progress&)> on_progress{};
  std::function<void(const Result&)> on_checkpoint{};
};

struct JobResult {
  std::optional<Error> failure{};
  Run logged{};                         ///< It holds the NICs, transports and clues from NCCL's debug log.
  std::optional<bool> enables_ll128{};  ///< It is unset if NCCL did not log its table of algorithms.
  std::string log_path{};

  /// No further job should start after a fatal one: the user has interrupted, or the disk is full.
  [[nodiscard]] bool is_fatal() const;
};

/// Keeps the workers' output in `name`.log. If `on_record` adds the points to `checkpointed`, that result is
/// saved as they arrive, in case the supervisor is killed.
JobResult run_bench(const JobContext& context, const std::string& name, const BenchRequest& request,
                    const std::function<void(const Record&)>& on_record,
                    const Result* checkpointed = nullptr);

/// Returns the commands that `run_bench` would start.
std::vector<ChildCommand> bench_commands(const Layout& layout, const BenchRequest& request, Seconds timeout,
                                         const std::string& rendezvous_folder);

/// Runs another program, such as one of nccl-tests, with the same log and timeout as a job.
JobResult run_external(const JobContext& context, const std::string& name, const ChildCommand& command);

}  // namespace commroof::supervisor
