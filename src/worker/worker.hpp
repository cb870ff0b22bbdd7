#pragma once

#include "worker/bench_options.hpp"

namespace commroof::worker {

/// Where a worker's records go. Any thread may call it.
class Output {
 public:
  virtual ~Output() = default;
  /// It is called only on the leader, before any record.
  virtual void open() = 0;
  virtual void write(const Record& record) = 0;
  /// Writes what is left, and the failure if there is one. Returns false if a table missed NCCL_TESTS_MIN_BW.
  virtual bool finish(const std::optional<Failure>& failure) = 0;
};

/// Runs this process's ranks. The options must have been through `resolve_options`.
ExitCode run_worker(const BenchOptions& options, Output& output);

}  // namespace commroof::worker
