#include "report/export/own_files.hpp"

#include <filesystem>
#include <fstream>

#include "util/regex.hpp"
#include "util/text.hpp"

namespace commroof::report {
namespace {

std::string start_of_file(const std::filesystem::path& path) {
  std::string start(4096, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  start.resize(static_cast<std::size_t>(file.gcount()));
  return start;
}

/// Drops punctuation, which HTML and Markdown escape in different ways.
std::string bare_title(std::string_view title) {
  static const Regex kEntity(R"(&#?\w+;)");
  return letters_and_digits(kEntity.replace_all(std::string(title), ""));
}

std::optional<std::string> title_of_own_html(const std::string& start) {
  static const Regex kHead(
      R"(^<!DOCTYPE html>\n(?s:.*)img-src data:">\n<link rel="icon" href="data:,">\n<title>(.*)</title>)");
  const auto head = kHead.search(start);
  return head ? std::optional(bare_title((*head)[1])) : std::nullopt;
}

}  // namespace

bool holds_foreign_content(const std::string& path) {
  static const Regex kOwnOpening(
      R"(^(\{\s*"format": ?\d+,\s*"created_by"|run,collective,ranks,nodes,launch,medium,|run,model,backend,concurrency,|)"
      R"(<svg xmlns=[^>]* role="img" aria-label="[^"]*" font-family="Helvetica, Arial, sans-serif">))");
  static const Regex kMarkdownTitle(R"(^# (.*)\n)");
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || std::filesystem::file_size(path, error) == 0)
    return false;
  const std::string start = start_of_file(path);
  if (kOwnOpening.matches(start) || title_of_own_html(start)) return false;
  // Markdown has no head to know it by, but it is always written beside the same report in HTML.
  const auto title = kMarkdownTitle.search(start);
  return !title || title_of_own_html(start_of_file(std::filesystem::path(path).replace_extension(".html"))) !=
                       bare_title((*title)[1]);
}

}  // namespace commroof::report
