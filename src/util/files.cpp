#include "util/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof {

namespace fs = std::filesystem;

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string temporary_root() {
  const std::string named = environment_value("TMPDIR").value_or("");
  return named.empty() ? "/tmp" : named;
}

TemporaryFolder::TemporaryFolder(std::string parent) {
  const bool is_default = parent.empty();
  if (is_default) parent = temporary_root();
  path_ = parent + "/commroof.XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    throw OutputError(fmt::format("cannot create a temporary folder in {}: {}.{}", parent, errno_text(errno),
                                  is_default ? " Point TMPDIR at a writable folder." : ""));
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

std::optional<std::string> read_rest(int descriptor) {
  std::string content;
  std::array<char, 16384> chunk{};
  while (true) {
    const ssize_t count = read(descriptor, chunk.data(), chunk.size());
    if (count == 0) return content;
    if (count > 0) content.append(chunk.data(), static_cast<std::size_t>(count));
    if (count < 0 && errno != EINTR) return std::nullopt;
  }
}

std::optional<std::string> read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_rest(file.get()) : std::nullopt;
}

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(descriptor, text.data(), text.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) text.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

void write_file_atomically(const std::string& path, std::string_view content, Durability durability) {
  // A rename would put a plain file in the place of a pipe, a device or a link.
  if (std::error_code ignored; fs::is_other(path, ignored)) {
    const Descriptor stream(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (stream && write_all(stream.get(), content)) return;
    throw OutputError(fmt::format("cannot write {}: {}.", path, errno_text(errno)));
  }
  const std::string target = real_path(path);
  const std::string draft = fmt::format("{}.{}.tmp", target, getpid());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (file && write_all(file.get(), content) &&
      (durability == Durability::scratch || fsync(file.get()) == 0) &&
      rename(draft.c_str(), target.c_str()) == 0) {
    return;
  }
  const int cause = errno;
  unlink(draft.c_str());
  throw OutputError(fmt::format("cannot write {}: {}.", path, errno_text(cause)));
}

void make_writable_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (!error) {
    // Permission bits do not tell of a read-only mount or a full disk; a real write does.
    std::string trial = path + "/.commroof.XXXXXX";
    const Descriptor file(mkstemp(trial.data()));
    if (!file || !write_all(file.get(), "trial")) error.assign(errno, std::generic_category());
    if (file) unlink(trial.c_str());
  }
  if (error)
    throw OutputError(
        fmt::format("cannot write to the folder {}: {}. Choose another folder.", path, error.message()));
}

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const fs::path resolved = fs::canonical(path, error);
  return error ? path : resolved.string();
}

std::string executable_path() { return real_path("/proc/self/exe"); }

std::string executable_folder() { return fs::path(executable_path()).parent_path().string(); }

/// A wheel cannot use lib/, which `pip install --target` drops.
constexpr const char* kFolderInWheel = "libexec/commroof";

std::optional<std::string> pip_prefix() {
  const fs::path prefix = fs::path(executable_folder()).parent_path();
  return is_folder(prefix / kFolderInWheel) ? std::optional(prefix.string()) : std::nullopt;
}

std::string companion_path(std::string_view name) {
  const fs::path folder = executable_folder();
  if (file_exists(folder / name)) return folder / name;
  if (const auto prefix = pip_prefix()) return fs::path(*prefix) / kFolderInWheel / name;
  const fs::path installed = folder.parent_path() / "lib/commroof";
  return (is_folder(installed) ? installed : folder) / name;
}

std::string required_companion(std::string_view what, std::string_view name) {
  std::string path = companion_path(name);
  if (!file_exists(path))
    throw MeasurementError(fmt::format("{} {} is missing. Build it, or copy it there.", what, path));
  return path;
}

}  // namespace commroof
