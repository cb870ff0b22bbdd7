#include "readers/formats.hpp"

#include <algorithm>

#include "readers/input/unwrapped_lines.hpp"
#include "readers/job_log/job_log_reader.hpp"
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

namespace {

/// Finds in one pass over a line the formats that it may concern.
class LineDispatch {
 public:
  LineDispatch() : patterns_(collect_patterns()) {}

  /// A bit for each row of kInputFormats.
  [[nodiscard]] std::uint64_t formats_of(std::string_view line) const {
    std::uint64_t formats = 0;
    // Asking which patterns match takes longer, and on most lines none does.
    if (!patterns_.matches_any(line)) return formats;
    for (const int pattern : patterns_.matching(line))
      formats |= format_of_pattern_[static_cast<std::size_t>(pattern)];
    return formats;
  }

  static std::uint64_t bit_of(const InputFormat& format) {
    static_assert(kInputFormats.size() <= 64);
    return std::uint64_t{1} << (std::ranges::find(kInputFormats, format.name, &InputFormat::name) -
                                kInputFormats.begin());
  }

 private:
  Strings collect_patterns() {
    ParsedFile none("");
    Strings patterns;
    for (const InputFormat& format : kInputFormats) {
      if (format.make_line_reader != nullptr)
        std::ranges::move(format.make_line_reader(none)->patterns(), std::back_inserter(patterns));
      format_of_pattern_.resize(patterns.size(), bit_of(format));
    }
    return patterns;
  }

  std::vector<std::uint64_t> format_of_pattern_;
  RegexSet patterns_;
};

}  // namespace

void read_lines(InputFile& input, ParsedFile& file, std::span<const InputFormat> formats) {
  static const LineDispatch kDispatch;
  std::vector<std::pair<std::unique_ptr<LineReader>, std::uint64_t>> readers;
  for (const InputFormat& format : formats) {
    if (format.make_line_reader != nullptr)
      readers.emplace_back(format.make_line_reader(file), LineDispatch::bit_of(format));
  }
  UnwrappedLines lines(input);
  while (const auto line = lines.next()) {
    if (trim(line->text).empty()) continue;
    file.last_line = line->number;
    if (std::ranges::any_of(readers, [&](const auto& reader) { return reader.first->read_early(*line); }))
      continue;
    file.commands.read_line(*line, file.name);
    const std::uint64_t concerned = kDispatch.formats_of(line->text);
    for (const auto& [reader, bit] : readers) {
      if (((concerned & bit) != 0 || reader->wants_every_line()) && reader->read_line(*line)) break;
    }
  }
  for (const auto& [reader, bit] : readers) reader->finish();
}

/// The log of a healthy job holds nothing that a reader looks for, but it is no foreign file either.
static bool looks_like_job_output(std::string_view start) {
  static const Regex kWords(
      R"((?i)\[rank\d+\]|\b(nccl|rccl|cuda|gpus?|torch|pytorch|torchrun|vllm|sglang|megatron|deepspeed|jax|srun|slurmstepd|)"
      R"(epoch|NVRM|kernel:)\b|loss\W+\d|\[ *\d+\.\d{6}\] )");
  return !contains(start, std::string_view("\0", 1)) && !start.starts_with("#!") &&
         !trim(start).starts_with('{') && kWords.matches(start);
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
    file.last_line = input.line_number();
    return file;
  }
  const std::string start(input.peek());
  read_lines(input, file, kInputFormats);
  for (JobLog& log : file.result.job_logs) log.start_s = first_time_in(start);
  file.is_job_output = file.is_empty() && !is_source_code(file.name) && looks_like_job_output(start);
  return file;
}

}  // namespace commroof::readers
