#include "cli/output/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof::cli {
namespace {

bool is_still_named(const Descriptor& file, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

FolderLock::FolderLock(const std::string& folder) : path_(folder + "/.commroof.lock") {
  constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
  // The last owner removes the file as it ends, which may happen between any two of these calls.
  while (!file_ || !is_still_named(file_, path_)) {
    file_ = Descriptor(open(path_.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
    const bool is_new = static_cast<bool>(file_);
    if (!is_new && errno == EEXIST) {
      file_ = Descriptor(open(path_.c_str(), kFlags));
      if (!file_ && errno == ENOENT) continue;
    }
    if (!file_) throw OutputError(fmt::format("cannot write {}: {}.", path_, errno_text(errno)));
    if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0) continue;
    if (errno == EWOULDBLOCK)
      throw InputError(fmt::format("another commroof is writing to {}. Choose another folder.", folder));
    // Some shared file systems have no locks. There the file itself is the lock, and outlives a kill.
    if (!is_new) {
      throw InputError(fmt::format(
          "another commroof may be writing to {}. Choose another folder, or remove {} if none is.", folder,
          path_));
    }
  }
}

FolderLock::~FolderLock() { unlink(path_.c_str()); }

}  // namespace commroof::cli
