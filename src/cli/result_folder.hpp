#pragma once

#include "core/files.hpp"
#include "core/result.hpp"

namespace commroof::cli {

/// Where a measuring command keeps its result, however full the disk gets.
class ResultFolder {
 public:
  /// Chooses a fresh name if there is none. Creates nothing yet. Throws InputError if it holds a result.
  ResultFolder(const std::optional<std::string>& path, bool may_overwrite);
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;
  /// Removes a new folder that has stayed empty.
  ~ResultFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string logs() const { return path_ + "/logs"; }

  /// Throws InputError.
  void create();
  /// Throws InputError, and then leaves the last checkpoint as it is.
  void checkpoint(Result result) const;
  /// Falls back to a temporary folder, which then is `path`. Throws InputError if that fails too.
  void save(const Result& result);

 private:
  std::string path_;
  bool existed_;
  Descriptor reserve_;
};

}  // namespace commroof::cli
