#pragma once

#include "bench/sweep_runner.hpp"
#include "bootstrap/world.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "worker/crash_monitor.hpp"

namespace commroof::worker {

/// The options of any command that a launcher starts as a worker.
struct ProcessOptions {
  double timeout_s = 0;
  std::optional<std::string> rendezvous{};
  std::vector<Variable> environment{};
  std::vector<Variable> inherited{};  ///< The supervisor's variables. They do not replace a host's own.
  std::optional<int> processes{};     ///< The number that the supervisor asked its launcher for.
  bool records = false;
};

/// Joins this process to the others, sends its heartbeats, and explains any failure before it exits.
class WorkerProcess {
 public:
  /// Any thread may call these.
  struct Hooks {
    bench::RecordSink sink;
    std::function<void()> on_tick = [] {};
    std::function<void(const Failure&)> before_exit = [](const Failure&) {};
  };

  /// The process must have one thread.
  WorkerProcess(const ProcessOptions& options, int ranks_each, Hooks hooks);

  /// Joins, runs `body` and leaves. A failure ends the process.
  void run(bool needs_mpi, const std::function<void()>& body);
  /// Collective. If the step fails on any process, the leader reports where, and all processes exit.
  void run_step(const std::string& activity, const std::function<void()>& step);
  /// Collective. One process of each host describes it, and the leader sends all descriptions to the sink.
  /// Call it before any process opens a GPU, or that process would be listed as another user of the GPU.
  void report_hosts();
  /// Ends the process at once: unwinding would wait for collectives that may never finish.
  [[noreturn]] void fail(const bench::Watchdog::Slot& slot, const std::exception& error);

  void set_environment(const std::vector<Variable>& variables);
  /// The names of the variables that `set_environment` has set.
  [[nodiscard]] const Strings& own_variables() const { return own_variables_; }
  [[nodiscard]] const bootstrap::Launcher& launcher() const { return launcher_; }
  [[nodiscard]] bool is_leader() const { return is_leader_; }
  bootstrap::World& world() { return world_; }
  bench::Watchdog& watchdog() { return watchdog_; }
  /// Returns the main thread's slot.
  bench::Watchdog::Slot& slot() { return slot_; }

 private:
  [[noreturn]] void end(const Failure& failure, ExitCode code);
  [[noreturn]] void exit_quietly(ExitCode code) const;
  void on_activity(const Stall& status);
  void on_tick();
  void on_stall(std::vector<Stall> stalls);

  const ProcessOptions& options_;
  int ranks_each_;
  Hooks hooks_;
  bootstrap::Launcher launcher_ = bootstrap::detect_launcher();
  std::optional<CrashMonitor> crash_monitor_;
  std::atomic<bool> is_leader_;
  std::atomic<bool> has_reported_ = false;
  Strings own_variables_;
  bootstrap::World world_;
  std::mutex mutex_;
  Stall latest_;
  Stopwatch since_heartbeat_;
  bench::Watchdog watchdog_;  // It comes after everything that its thread uses.
  bench::Watchdog::Slot& slot_;
};

}  // namespace commroof::worker
