#pragma once

#include <mutex>

#include "report/export/nccl_tests_table.hpp"
#include "util/files.hpp"
#include "worker/worker.hpp"

namespace commroof::cli {

/// Turns a worker's records into what was asked for: the table, JSON, or lines for a supervisor.
class WorkerOutput final : public worker::Output {
 public:
  /// The remarks are printed as warnings when the output opens.
  WorkerOutput(const worker::BenchOptions& options, Strings remarks);

  void open() override;
  void write(const Record& record) override;
  bool finish(const std::optional<Failure>& failure) override;

 private:
  void print(std::string_view text) const;
  void begin_run();
  void add_point(const Point& point);
  void end_run();
  void end_table();
  void write_json_file(const std::optional<std::string>& failure, bool is_final);
  void print_findings() const;

  const worker::BenchOptions& options_;
  Strings remarks_;
  Descriptor out_;
  std::recursive_timed_mutex mutex_;
  bool is_open_ = false;
  Result result_;
  std::optional<report::BenchTable> table_;
  report::BenchRow row_;
  IterationTimes next_iterations_;
  bool is_fast_enough_ = true;
  std::optional<std::string> json_path_;
  Clock::time_point next_json_write_;
};

}  // namespace commroof::cli
