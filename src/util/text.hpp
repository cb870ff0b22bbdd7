#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace commroof {

using Strings = std::vector<std::string>;

std::string join(const Strings& parts, std::string_view separator);
/// For a command line: "0,1,2".
template <class Range>
std::string comma_list(const Range& values) {
  Strings words;
  for (const auto& value : values) {
    if constexpr (requires { name_of(value); }) {
      words.emplace_back(name_of(value));
    } else {
      words.push_back(fmt::format("{}", value));
    }
  }
  return join(words, ",");
}
/// "a", "a and b", "a, b and c".
std::string join_in_prose(const Strings& parts);
/// "a, b and c", or the first `max_names` and the number of the rest.
std::string name_some(Strings names, std::size_t max_names = 12);
/// "1 rank", "4 ranks".
std::string counted(std::uint64_t count, std::string_view noun);
std::string counted(std::signed_integral auto count, std::string_view noun) {
  return counted(static_cast<std::uint64_t>(count), noun);
}
/// "rank 3", "ranks 3 and 5", "ranks 0-7, 12". The numbers must ascend. A long list is cut short.
std::string describe_numbers(std::string_view noun, const std::vector<int>& numbers);
/// Appends the item unless the list has it.
void add_unique(Strings& list, std::string_view item);

std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_words(std::string_view text);
std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);
/// The result is in lower case, so that "Time (us)" and "time_us" are the same.
std::string letters_and_digits(std::string_view text);
inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// These return nothing unless the whole text is a finite number.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

/// A whole number from 0 to 2^31 - 1.
std::optional<int> parse_count(std::string_view text);
/// The same, also in hexadecimal after 0x and in binary after 0b.
std::optional<int> parse_c_count(std::string_view text);
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Shortens the text without splitting a UTF-8 character.
std::string_view whole_characters(std::string_view text, std::size_t max_bytes);
/// The length of the UTF-8 character that the text starts with, or 0 for a control character or a stray byte.
std::size_t printable_length(std::string_view text);
/// Returns valid UTF-8 on one line, free of control characters, so that foreign text cannot steer a terminal.
std::string printable(std::string_view text);
/// The columns that the text takes in a terminal, where East Asian characters and emoji take two.
std::size_t display_width(std::string_view text);
/// Quotes the words so that a POSIX shell reads them back unchanged.
std::string shell_command(const Strings& words);

}  // namespace commroof
