#pragma once

#include <mutex>

#include "result/result.hpp"
#include "util/environment.hpp"
#include "util/files.hpp"

namespace commroof::worker {

/// Has NCCL log to a private file, and follows that file.
class DebugLogTap {
 public:
  /// With `logs_operations` false NCCL logs only its start, which slows no operation.
  explicit DebugLogTap(bool logs_operations);

  /// To be set before NCCL loads.
  [[nodiscard]] std::vector<Variable> settings() const;
  /// Copies what is new in the log to standard error. From any thread.
  void forward();
  /// The last choice that NCCL logged since the previous call.
  Choice take_choice();
  /// The nodes that NCCL counted in the first communicator of this process.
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
