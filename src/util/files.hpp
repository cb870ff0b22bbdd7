#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace commroof {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Returns TMPDIR, or /tmp if that is not set.
std::string temporary_root();

/// A private folder that is removed with its contents.
class TemporaryFolder {
 public:
  /// It is created in TMPDIR if `parent` is empty.
  explicit TemporaryFolder(std::string parent = "");
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Returns the path, and leaves the folder in place from then on.
  std::string keep() { return std::exchange(path_, {}); }

 private:
  std::string path_;
};

/// Returns nothing if the file cannot be read.
std::optional<std::string> read_file(const std::string& path);
/// Reads from the descriptor's position to the present end of the file.
std::optional<std::string> read_rest(int descriptor);

/// Returns false, with errno set, if not all of the text was written.
[[nodiscard]] bool write_all(int descriptor, std::string_view text);

enum class Durability : std::uint8_t { survives_crash, scratch };
/// Readers see the old file or the whole new one. Throws OutputError.
void write_file_atomically(const std::string& path, std::string_view content,
                           Durability durability = Durability::survives_crash);

/// Creates the folder with its parents and proves that files can be written there. Throws OutputError.
void make_writable_folder(const std::string& path);

bool file_exists(const std::string& path);
bool is_folder(const std::string& path);
/// Resolves links. The path is returned unchanged if there is no such file.
std::string real_path(const std::string& path);
std::string executable_path();
std::string executable_folder();
/// The environment or the target folder that pip has installed this binary into, if it has.
std::optional<std::string> pip_prefix();
/// commroof's modules and plugins lie beside the binary in a build, and in a folder of their own once
/// installed.
std::string companion_path(std::string_view name);
/// Throws MeasurementError if the file is missing. `what` names it, as in "the recorder".
std::string required_companion(std::string_view what, std::string_view name);

}  // namespace commroof
