#pragma once

#include "bench/sweep_runner.hpp"
#include "bootstrap/job.hpp"
#include "util/error.hpp"
#include "worker/crash_monitor.hpp"
#include "worker/job_options.hpp"

namespace commroof::worker {

/// This process as one of a job: how it joins, stays in touch, and ends with an explanation.
class JobMember {
 public:
  /// Called from any thread.
  struct Hooks {
    bench::RecordSink sink;
    std::function<void()> on_tick = [] {};
    std::function<void(const Failure&)> on_failure = [](const Failure&) {};  ///< Just before the exit.
  };

  /// The process must have one thread.
  JobMember(const JobOptions& options, int ranks_each, Hooks hooks);

  /// Joins, runs `body` and leaves. A failure ends the process.
  void take_part(bool needs_mpi, const std::function<void()>& body);
  /// All processes take the step. If it fails anywhere, the first process says where, and all end.
  void together(const std::string& activity, const std::function<void()>& step);
  /// Ends the process at once: unwinding would wait for collectives that may never finish.
  [[noreturn]] void fail(const bench::Watchdog::Post& post, const std::exception& error);

  void apply(const std::vector<Variable>& variables);
  /// The names of the variables that `apply` has set.
  [[nodiscard]] const Strings& set_by_us() const { return set_by_us_; }
  [[nodiscard]] const bootstrap::Launcher& launcher() const { return launcher_; }
  [[nodiscard]] bool leads() const { return leads_; }
  bootstrap::Job& job() { return job_; }
  bench::Watchdog& watchdog() { return watchdog_; }
  /// The main thread's.
  bench::Watchdog::Post& post() { return post_; }

 private:
  [[noreturn]] void end(const Failure& failure, ExitCode code);
  [[noreturn]] void exit_quietly(ExitCode code) const;
  void on_activity(const Stall& position);
  void on_tick();
  void on_stall(std::vector<Stall> stalls);

  const JobOptions& options_;
  int ranks_each_;
  Hooks hooks_;
  bootstrap::Launcher launcher_ = bootstrap::detect_launcher();
  std::optional<Keeper> keeper_;
  std::atomic<bool> leads_;
  Strings set_by_us_;
  bootstrap::Job job_;
  std::mutex mutex_;
  Stall latest_;
  Stopwatch since_heartbeat_;
  bench::Watchdog watchdog_;  // After all that its thread uses.
  bench::Watchdog::Post& post_;
};

}  // namespace commroof::worker
