#pragma once

#include <mutex>

#include "core/environment.hpp"
#include "core/files.hpp"
#include "core/result.hpp"

namespace commroof::cli {

/// Has NCCL log to a private file, and follows that file.
class DebugLogTap {
 public:
  DebugLogTap();

  /// To be set before NCCL loads.
  [[nodiscard]] std::vector<Variable> settings() const;
  /// Copies what is new in the log to standard error. From any thread.
  void forward();
  /// The last choice that NCCL logged since the previous call.
  Choice take_choice();

 private:
  Descriptor file_;
  std::mutex mutex_;
  std::string partial_line_;
  Choice latest_;
};

}  // namespace commroof::cli
