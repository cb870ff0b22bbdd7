#include "util/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

namespace commroof {
namespace {

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

struct CodePoint {
  char32_t value;
  std::size_t length;
};

std::optional<CodePoint> first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return CodePoint{lead, 1};
  if (lead < 0xC2 || lead > 0xF4) return std::nullopt;
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < length) return std::nullopt;
  char32_t value = lead & (0x7FU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if (!is_continuation(c)) return std::nullopt;
    value = (value << 6U) | (static_cast<unsigned char>(c) & 0x3FU);
  }
  const bool overlong = (length == 3 && value < 0x800) || (length == 4 && value < 0x10000);
  const bool surrogate = value >= 0xD800 && value <= 0xDFFF;
  if (overlong || surrogate || value > 0x10FFFF) return std::nullopt;
  return CodePoint{value, length};
}

bool is_control(char32_t c) {
  const bool reorders_text = (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  const bool illegal_in_xml = c == 0xFFFE || c == 0xFFFF;
  return c < 0x20 || (c >= 0x7F && c <= 0x9F) || reorders_text || illegal_in_xml;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,/:@%").find(static_cast<char>(c)) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string join(const Strings& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string join_in_prose(const Strings& parts) {
  if (parts.size() < 2) return join(parts, "");
  return join({parts.begin(), parts.end() - 1}, ", ") + " and " + parts.back();
}

static std::string plural_of(std::string_view noun) {
  return fmt::format("{}{}", noun, noun.ends_with('s') ? "es" : "s");
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}", count, count == 1 ? std::string(noun) : plural_of(noun));
}

std::string describe_numbers(std::string_view noun, const std::vector<int>& numbers) {
  constexpr std::size_t kMaxParts = 6;
  Strings parts;
  std::size_t next = 0;
  while (next < numbers.size() && parts.size() < kMaxParts) {
    const std::size_t first = next++;
    while (next < numbers.size() && numbers[next] == numbers[next - 1] + 1) ++next;
    if (next - first == 2) --next;
    parts.push_back(next - first == 1 ? fmt::format("{}", numbers[first])
                                      : fmt::format("{} to {}", numbers[first], numbers[next - 1]));
  }
  if (next < numbers.size()) parts.push_back(fmt::format("{} more", numbers.size() - next));
  return fmt::format("{} {}", numbers.size() == 1 ? std::string(noun) : plural_of(noun),
                     join_in_prose(parts));
}

void add_unique(Strings& list, std::string_view item) {
  if (std::ranges::find(list, item) == list.end()) list.emplace_back(item);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t start = at;
    while (at < text.size() && !is_blank(text[at])) ++at;
    if (at > start) words.push_back(text.substr(start, at - start));
  }
  return words;
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string name_some(Strings names, std::size_t most) {
  if (const std::size_t count = names.size(); count > most) {
    names.resize(most);
    names.push_back(fmt::format("{} more", count - most));
  }
  return join_in_prose(names);
}

std::string letters_and_digits(std::string_view text) {
  std::string kept = lowercase(text);
  std::erase_if(kept, [](unsigned char c) { return std::isalnum(c) == 0; });
  return kept;
}

std::string uppercase(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return upper;
}

std::optional<std::int64_t> parse_integer(std::string_view text) { return parse_whole<std::int64_t>(text); }

std::optional<double> parse_real(std::string_view text) {
  const auto value = parse_whole<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<int> parse_count(std::string_view text) {
  const auto count = parse_whole<int>(text);
  return count >= 0 ? count : std::nullopt;
}

std::optional<int> parse_c_count(std::string_view text) {
  const std::string prefix = lowercase(text.substr(0, 2));
  if (prefix != "0x" && prefix != "0b") return parse_count(text);
  int number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + 2, end, number, prefix == "0x" ? 16 : 2);
  return error == std::errc{} && stop == end && number >= 0 ? std::optional(number) : std::nullopt;
}

std::size_t printable_length(std::string_view text) {
  const auto point = first_code_point(text);
  return point && !is_control(point->value) ? point->length : 0;
}

std::string printable(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) clean += text.substr(0, length);
    if (length == 0) clean += is_blank(text.front()) ? " " : "\uFFFD";
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return clean;
}

std::size_t display_width(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, is_continuation));
}

std::string shell_command(const Strings& words) {
  Strings quoted;
  for (const std::string& word : words) quoted.push_back(shell_word(word));
  return join(quoted, " ");
}

}  // namespace commroof
