#include "readers/formats.hpp"

#include <algorithm>

#include "readers/input/unwrapped_lines.hpp"
#include "util/regex.hpp"

namespace commroof::readers {

static void refuse_archives(InputFile& input) {
  for (const auto& [magic, kind] : {std::pair{"PK\x03\x04", "zip"},
                                    {"\xFD\x37zXZ", "xz"},
                                    {"BZh91AY", "bzip2"},
                                    {"\x28\xB5\x2F\xFD", "zstd"},
                                    {"7z\xBC\xAF", "7z"}}) {
    if (input.peek().starts_with(magic))
      refuse_input({input.name()},
                   "this file is compressed with {}, and commroof unpacks only gzip. Unpack it first.", kind);
  }
}

void read_lines(InputFile& input, ParsedFile& file, std::span<const InputFormat> formats) {
  std::vector<std::unique_ptr<LineReader>> readers;
  for (const InputFormat& format : formats) {
    if (format.make_line_reader != nullptr) readers.push_back(format.make_line_reader(file));
  }
  UnwrappedLines lines(input);
  while (const auto line = lines.next()) {
    const auto reads_early = [&](const auto& reader) { return reader->read_early(*line); };
    if (std::ranges::any_of(readers, reads_early) || trim(line->text).empty()) continue;
    file.commands.read_line(*line, file.name);
    for (const auto& reader : readers) {
      if (reader->read_line(*line)) break;
    }
  }
  for (const auto& reader : readers) reader->finish();
}

ParsedFile read_input(InputFile input) {
  static const auto kPatterns = [] {
    std::vector<std::pair<Regex, const InputFormat*>> patterns;
    for (const InputFormat& format : kInputFormats) {
      if (format.pattern != nullptr) patterns.emplace_back(Regex(format.pattern), &format);
    }
    return patterns;
  }();
  refuse_archives(input);
  ParsedFile file(input.name());
  for (const auto& [pattern, format] : kPatterns) {
    if (!pattern.matches(input.peek())) continue;
    format->read(input, file);
    return file;
  }
  read_lines(input, file, kInputFormats);
  return file;
}

}  // namespace commroof::readers
