#include "render/escape.hpp"

#include <cctype>

#include "util/text.hpp"

namespace commroof::render {
namespace {

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

bool is_inside_word(std::string_view text, std::size_t at) {
  const auto is_word_character = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  return at > 0 && at + 1 < text.size() && is_word_character(text[at - 1]) && is_word_character(text[at + 1]);
}

}  // namespace

std::string escape_xml(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string escape_markdown(std::string_view text) {
  const std::string clean = printable(trim(text));
  std::string escaped;
  for (std::size_t i = 0; i < clean.size(); ++i) {
    const char c = clean[i];
    const bool opens_block = i == 0 && is_one_of(c, "#+-=") && clean.size() > 1;
    if (is_one_of(c, "<>&")) {
      escaped += escape_xml({&c, 1});
      continue;
    }
    if (opens_block || is_one_of(c, "\\`*[]|~$") || (c == '_' && !is_inside_word(clean, i))) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string markdown_code_span(std::string_view text) {
  const std::string code = printable(text);
  std::string fence = "`";
  while (contains(code, fence)) fence += '`';
  // A space keeps a backtick at either end apart from the fence, and Markdown drops it.
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", code);
}

std::string escape_csv(std::string_view text) {
  std::string cell = printable(text);
  const std::string_view content = trim(cell);
  if (!content.empty() && is_one_of(content.front(), "=+-@")) cell = fmt::format("'{}", cell);
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace commroof::render
