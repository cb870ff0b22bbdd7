#pragma once

#include <mutex>

#include "cli/bench_options.hpp"
#include "core/files.hpp"
#include "report/nccl_tests_table.hpp"

namespace commroof::cli {

/// Turns a worker's records into what was asked for: the table, JSON, or lines for a supervisor. Any thread
/// may call it.
class WorkerOutput {
 public:
  explicit WorkerOutput(const BenchOptions& options);

  /// On the first process alone, before any result.
  void open(const Strings& remarks);
  void take(const Record& record);
  /// Writes what is left, with the failure if there is one. False if a table missed NCCL_TESTS_MIN_BW.
  bool finish(const std::optional<Failure>& failure = std::nullopt);

 private:
  void print(std::string_view text) const;
  void begin_run();
  void take_point(const Point& point);
  void end_run();
  void end_table();
  void write_json_file(const std::optional<std::string>& failure, bool is_final);
  void print_findings() const;

  const BenchOptions& options_;
  Descriptor out_;
  std::recursive_timed_mutex mutex_;
  bool is_open_ = false;
  Result result_;
  std::optional<report::TestTable> table_;
  report::TestRow row_;
  IterationTimes next_iterations_;
  bool is_fast_enough_ = true;
  std::optional<std::string> json_path_;
  Clock::time_point next_json_write_;
};

}  // namespace commroof::cli
