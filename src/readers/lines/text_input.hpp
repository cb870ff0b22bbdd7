#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "util/units.hpp"

namespace commroof::readers {

inline constexpr Bytes kLongestLine = kMiB;
inline constexpr Bytes kLargestDocument = 256 * kMiB;
/// A result holds all logs that were imported into it.
inline constexpr Bytes kLargestResult = 2 * kGiB;

/// Fills the buffer and gives the count; 0 at the end.
using ByteSource = std::function<std::size_t(char* buffer, std::size_t size)>;

/// A file or "-", unpacked if it is gzip. Throws InputError.
ByteSource open_bytes(const std::string& path);
/// The text must outlive the source.
ByteSource bytes_of(std::string_view text);

struct Line {
  std::string_view text;  ///< Valid until the next line is read.
  std::int64_t number = 0;
  bool unfinished = false;  ///< The input ended before the line did, perhaps in the middle of a number.
};

/// Text as people save it, read as clean UTF-8 in constant memory: without byte order marks, UTF-16, carriage
/// returns, colour codes or stray bytes.
class TextInput {
 public:
  TextInput(std::string name, ByteSource source);

  /// The start of the input, without consuming it.
  [[nodiscard]] std::string_view peek() const { return std::string_view(buffer_).substr(position_); }
  /// Both throw InputError past their limit.
  std::optional<Line> next_line();
  std::string rest(Bytes most = kLargestDocument);

 private:
  enum class Encoding : std::uint8_t { utf8, utf16_little, utf16_big };

  std::size_t read_chunk(std::string& target);
  bool refill();
  void transcode();
  std::size_t find_line_end();

  std::string name_;
  ByteSource source_;
  Encoding encoding_ = Encoding::utf8;
  std::string undecoded_;
  std::string buffer_;
  std::size_t position_ = 0;
  std::size_t next_feed_ = 0;  ///< No line feed lies between position_ and this.
  std::string cleaned_;
  std::int64_t lines_ = 0;
};

}  // namespace commroof::readers
