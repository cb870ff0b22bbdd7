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

/// TMPDIR, or /tmp.
std::string temporary_root();

/// A private folder that is removed with its contents.
class TemporaryFolder {
 public:
  /// In TMPDIR if `parent` is empty.
  explicit TemporaryFolder(std::string parent = "");
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Gives it up, so that it stays.
  std::string keep() { return std::exchange(path_, {}); }

 private:
  std::string path_;
};

/// Nothing if the file cannot be read.
std::optional<std::string> read_file(const std::string& path);
/// From the descriptor's position to the present end of the file.
std::optional<std::string> read_rest(int descriptor);

/// False, with errno set, if not all of the text was written.
[[nodiscard]] bool write_all(int descriptor, std::string_view text);

enum class Durability : std::uint8_t { survives_crash, scratch };
/// Readers see the old file or the whole new one. Throws InputError.
void write_file_atomically(const std::string& path, std::string_view content,
                           Durability durability = Durability::survives_crash);

/// Creates the folder with its parents and proves that files can be written there. Throws InputError.
void make_writable_folder(const std::string& path);

bool file_exists(const std::string& path);
bool is_folder(const std::string& path);
/// With links resolved; unchanged if there is no such file.
std::string real_path(const std::string& path);
std::string executable_path();
std::string executable_folder();
/// A module or plugin of commroof: beside the binary in a build, and in lib/commroof once installed.
std::string companion_path(std::string_view name);

}  // namespace commroof
