#include "readers/lines/text_input.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "util/error.hpp"
#include "util/text.hpp"

namespace commroof::readers {
namespace {

constexpr std::size_t kChunk = 64 * kKiB;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Eight bytes at a time, since nearly every line of a large log passes.
bool is_plain_ascii(std::string_view text) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::uint64_t flags = 0;
  for (; text.size() >= sizeof(flags); text.remove_prefix(sizeof(flags))) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data(), sizeof(word));
    flags |= (word - (kOnes * ' ')) | (word + kOnes) | word;
  }
  return (flags & (kOnes * 0x80)) == 0 &&
         std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

/// Of a terminal escape sequence at the start of the text.
std::size_t escape_length(std::string_view text) {
  if (text.starts_with("\x1b]")) return std::min(text.find_first_of("\a\\"), text.size() - 1) + 1;
  if (text.starts_with("\x1b(")) return std::min<std::size_t>(3, text.size());
  if (!text.starts_with("\x1b[")) return 1;
  return std::min(text.find_first_not_of("0123456789;:?", 2), text.size() - 1) + 1;
}

void clean_into(std::string& clean, std::string_view text) {
  clean.clear();
  while (!text.empty()) {
    const std::string_view character = text.substr(0, printable_length(text));
    const bool is_wide_space = character == "\u00A0" || character == "\u202F" || character == "\u2007";
    const bool is_invisible = character == kByteOrderMark || character == "\u200B" || character == "\uFFFD";
    if (text.front() == '\t') clean += '\t';
    if (!is_invisible) clean += is_wide_space ? " " : character;
    text.remove_prefix(character.empty() ? escape_length(text) : character.size());
  }
}

void append_utf8(std::string& text, std::uint32_t code) {
  const unsigned tail = (code >= 0x80 ? 1U : 0U) + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  text += static_cast<char>(tail == 0 ? code : (0xFF80U >> tail) | (code >> (6 * tail)));
  for (unsigned i = tail; i-- > 0;) text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

}  // namespace

ByteSource open_bytes(const std::string& path) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw InputError(fmt::format("{}: {}.", path, errno_text(errno)));
  const std::shared_ptr<gzFile_s> file(gzdopen(descriptor, "rb"), gzclose);
  return [file, path](char* buffer, std::size_t size) {
    // An archive that is cut short ends like a text that is.
    const int count = gzread(file.get(), buffer, static_cast<unsigned>(size));
    if (count >= 0) return static_cast<std::size_t>(count);
    int code = 0;
    gzerror(file.get(), &code);
    throw InputError(
        fmt::format("{}: {}.", path, code == Z_ERRNO ? errno_text(errno) : "the gzip data are damaged"));
  };
}

ByteSource bytes_of(std::string_view text) {
  return [text](char* buffer, std::size_t size) mutable {
    const std::size_t count = text.copy(buffer, size);
    text.remove_prefix(count);
    return count;
  };
}

TextInput::TextInput(std::string name, ByteSource source)
    : name_(std::move(name)), source_(std::move(source)) {
  read_chunk(buffer_);
  // Without a mark, UTF-16 shows as a zero in every other byte.
  const auto zeros_at = [&](std::size_t first) {
    return buffer_.size() >= 4 && buffer_[first] == 0 && buffer_[first + 2] == 0 && buffer_[1 - first] != 0;
  };
  if (buffer_.starts_with("\xFF\xFE") || zeros_at(1)) encoding_ = Encoding::utf16_little;
  if (buffer_.starts_with("\xFE\xFF") || zeros_at(0)) encoding_ = Encoding::utf16_big;
  if (encoding_ != Encoding::utf8) {
    undecoded_.swap(buffer_);
    transcode();
  }
  if (buffer_.starts_with(kByteOrderMark)) buffer_.erase(0, kByteOrderMark.size());
}

std::size_t TextInput::read_chunk(std::string& target) {
  const std::size_t kept = target.size();
  target.resize(kept + kChunk);
  target.resize(kept + source_(&target[kept], kChunk));
  return target.size() - kept;
}

void TextInput::transcode() {
  const auto unit_at = [&](std::size_t at) {
    const std::size_t high = encoding_ == Encoding::utf16_big ? 0 : 1;
    return (std::uint32_t{static_cast<unsigned char>(undecoded_[at + high])} << 8U) |
           static_cast<unsigned char>(undecoded_[at + 1 - high]);
  };
  std::size_t at = 0;
  for (; at + 2 <= undecoded_.size(); at += 2) {
    std::uint32_t code = unit_at(at);
    if ((code & 0xFC00U) == 0xD800) {
      if (at + 4 > undecoded_.size()) break;
      if (const std::uint32_t low = unit_at(at + 2); (low & 0xFC00U) == 0xDC00) {
        code = 0x10000 + ((code & 0x3FFU) << 10U) + (low & 0x3FFU);
        at += 2;
      }
    }
    append_utf8(buffer_, code);
  }
  undecoded_.erase(0, at);
}

bool TextInput::refill() {
  buffer_.erase(0, position_);
  next_feed_ -= std::min(next_feed_, position_);
  position_ = 0;
  if (encoding_ == Encoding::utf8) return read_chunk(buffer_) > 0;
  const bool more = read_chunk(undecoded_) > 0;
  transcode();
  return more;
}

/// The position of the line's first line feed or carriage return, or the end of the input.
std::size_t TextInput::find_line_end() {
  while (true) {
    const std::string_view all = buffer_;
    next_feed_ = std::min(all.find('\n', std::max(next_feed_, position_)), all.size());
    const std::size_t end = std::min(all.substr(0, next_feed_).find('\r', position_), next_feed_);
    if (end - position_ > kLongestLine) {
      throw InputError(fmt::format("{}:{}: this line is longer than the limit of {}. Is this a text file?",
                                   name_, lines_ + 1, format_size(kLongestLine)));
    }
    // Two more bytes tell a lone carriage return from CR LF, and from the CR CR LF of a remote terminal.
    if (next_feed_ < all.size() || end + 2 < all.size()) return end;
    const std::size_t length = end - position_;
    if (!refill()) return length;
  }
}

std::optional<Line> TextInput::next_line() {
  const std::size_t end = find_line_end();
  if (position_ == buffer_.size()) return std::nullopt;
  const std::string_view all = buffer_;
  Line line{all.substr(position_, end - position_), ++lines_, end == all.size()};
  position_ = std::min(end + 1, all.size());
  for (const std::string_view ending : {"\r\n", "\r\r\n"}) {
    if (all.substr(end).starts_with(ending)) position_ = end + ending.size();
  }
  if (!is_plain_ascii(line.text)) {
    clean_into(cleaned_, line.text);
    line.text = cleaned_;
  }
  return line;
}

std::string TextInput::rest(Bytes most) {
  while (refill()) {
    if (buffer_.size() > most) {
      throw InputError(fmt::format("{}: a JSON document may be at most {}.", name_, format_size(most)));
    }
  }
  return std::move(buffer_);
}

}  // namespace commroof::readers
