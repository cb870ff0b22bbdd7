#pragma once

#include <mutex>

#include "result/result.hpp"
#include "util/environment.hpp"
#include "util/files.hpp"

namespace commroof::worker {

/// Makes NCCL write its debug log to a private file, and follows that file.
class DebugLogTap {
 public:
  /// Without `logs_operations`, NCCL logs only its initialisation, which slows no operation.
  explicit DebugLogTap(bool logs_operations);

  /// These variables must be set before NCCL loads.
  [[nodiscard]] std::vector<Variable> settings() const;
  /// Copies the new lines of the log to standard error. Any thread may call it.
  void forward();
  /// Returns the last choice that NCCL logged since the previous call.
  Choice pop_choice();
  /// Returns the number of nodes in the first communicator of this process.
  [[nodiscard]] std::optional<int> logged_nodes() const;

 private:
  [[nodiscard]] std::string path() const;

  bool logs_operations_;
  Descriptor file_;
  std::mutex mutex_;
  std::string partial_line_;
  Choice latest_;
};

}  // namespace commroof::worker
