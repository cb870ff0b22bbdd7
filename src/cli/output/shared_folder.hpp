#pragma once

#include <functional>

#include "util/files.hpp"

namespace commroof::cli {

/// A folder that the copies of commroof on all hosts of a job use together, whenever each of them starts.
class SharedFolder {
 public:
  /// Calls `prepare` unless another copy is using the folder. Its argument is false if the file system has no
  /// locks, so that this is unknown. If it throws, the next copy calls it too.
  SharedFolder(const std::string& folder, const std::function<void(bool is_alone)>& prepare);

 private:
  Descriptor file_;
};

}  // namespace commroof::cli
