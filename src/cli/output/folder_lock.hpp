#pragma once

#include "util/files.hpp"

namespace commroof::cli {

/// Keeps other commroof processes out of a folder, until this one ends in any way.
class FolderLock {
 public:
  /// Throws InputError if the folder is in use.
  explicit FolderLock(const std::string& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::string path_;
  Descriptor file_;
};

}  // namespace commroof::cli
