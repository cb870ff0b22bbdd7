#pragma once

#include "cli/output/folder_lock.hpp"
#include "result/result.hpp"
#include "util/text.hpp"

namespace commroof::cli {

/// Creates commroof-DATE-TIME in the current folder, and returns its name. Throws OutputError.
std::string make_dated_folder();

/// What a command does in its folder, beyond the result and its report.
struct FolderUse {
  Strings further_files{};
  bool resumes = false;  ///< It goes on from a study that it finds there, and replaces that study's files.
};

/// Where a measuring command keeps its result, however full the disk gets. No other command can use the
/// folder meanwhile.
class ResultFolder {
 public:
  /// Creates the folder, under a fresh name if none is given. Throws InputError if it is in use, or if a file
  /// in it would be replaced and `may_overwrite` is false.
  ResultFolder(const std::optional<std::string>& path, bool may_overwrite, FolderUse use = {});

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string logs() const { return path_ + "/logs"; }
  [[nodiscard]] std::string steps() const { return path_ + "/steps"; }
  [[nodiscard]] bool may_overwrite() const { return may_overwrite_; }

  /// Makes `logs` and holds back room for the result. Throws InputError.
  void create();
  /// Throws InputError, and then leaves the last checkpoint as it is.
  void checkpoint(Result result) const;
  /// Falls back to a temporary folder, which then is `path`. Throws InputError if that fails too.
  void save(const Result& result);

 private:
  /// The folders that did not exist before, the innermost first. Those that stay empty are removed again.
  struct NewFolders {
    NewFolders() = default;
    NewFolders(const NewFolders&) = delete;
    NewFolders& operator=(const NewFolders&) = delete;
    ~NewFolders();
    Strings paths;
  };

  void make_named_folder();
  void refuse_to_replace_files() const;

  std::string path_;
  bool may_overwrite_;
  FolderUse use_;
  NewFolders new_folders_;  // Before the lock, whose file must go first.
  std::optional<FolderLock> lock_;
  Descriptor reserve_;
};

}  // namespace commroof::cli
