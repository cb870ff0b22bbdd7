#pragma once

#include <mutex>

#include "cli/bench_options.hpp"
#include "core/files.hpp"

namespace commroof::cli {

/// Turns a worker's records into what was asked for: the table, JSON, or lines for a supervisor.
class WorkerOutput {
 public:
  explicit WorkerOutput(const BenchOptions& options);

  /// From any thread.
  void take(const Record& record);
  void finish();

 private:
  std::string table_text(const Record& record);

  const BenchOptions& options_;
  Descriptor out_;
  std::mutex mutex_;
  Result result_;
  bool header_is_due_ = false;
};

}  // namespace commroof::cli
