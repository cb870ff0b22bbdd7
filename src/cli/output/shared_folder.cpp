#include "cli/output/shared_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace commroof::cli {

SharedFolder::SharedFolder(const std::string& folder, const std::function<void(bool)>& prepare)
    : file_(open((folder + "/.commroof.users").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  // One byte lets the copies enter one at a time, and all of them then share the other.
  constexpr off_t kEntryByte = 0;
  constexpr off_t kInUseByte = 1;
  const auto lock = [&](int command, short type, off_t byte) {
    struct flock range{};
    range.l_type = type;
    range.l_start = byte;
    range.l_len = 1;
    return fcntl(file_.get(), command, &range) == 0;
  };
  if (!lock(F_SETLKW, F_WRLCK, kEntryByte)) {
    prepare(false);
    return;
  }
  if (lock(F_SETLK, F_WRLCK, kInUseByte)) prepare(true);
  lock(F_SETLK, F_RDLCK, kInUseByte);
  lock(F_SETLK, F_UNLCK, kEntryByte);
}

}  // namespace commroof::cli
