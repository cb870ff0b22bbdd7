#include "protocol/record_stream.hpp"

#include <algorithm>
#include <utility>

#include "util/text.hpp"

namespace commroof {
namespace {

constexpr std::size_t kMaxPartBytes = 900;
constexpr std::string_view kPartTag = "@commroof-part ";
// One of these ends every part, which also keeps a space at its end from being trimmed.
constexpr char kMoreFollows = '+';
constexpr char kLastPart = '.';

/// Ends between characters, since torchrun's --tee decodes each line as UTF-8.
std::size_t length_of_part(std::string_view text) {
  if (text.size() <= kMaxPartBytes) return text.size();
  return std::max<std::size_t>(whole_characters(text, kMaxPartBytes).size(), 1);
}

}  // namespace

std::string record_lines(const Record& record) {
  const std::string whole = encode_record(record);
  if (whole.size() <= kMaxPartBytes) return whole + "\n";
  std::string lines;
  for (std::string_view rest = whole; !rest.empty();) {
    const std::string_view part = rest.substr(0, length_of_part(rest));
    rest.remove_prefix(part.size());
    lines += fmt::format("{}{}{}\n", kPartTag, part, rest.empty() ? kLastPart : kMoreFollows);
  }
  return lines;
}

std::string failure_line(Failure failure) {
  constexpr std::size_t kStep = 16;
  const std::string whole = failure.message;
  for (std::size_t length = std::min(whole.size(), kMaxPartBytes);
       length > kStep && encode_record(failure).size() > kMaxPartBytes;) {
    length = whole_characters(whole, length - kStep).size();
    failure.message = whole.substr(0, length) + "...";
  }
  return encode_record(failure) + "\n";
}

bool RecordReader::parse_line(std::string_view line) {
  // The first tag counts: a setting's value may hold either.
  const std::size_t tag = line.find(kPartTag);
  if (tag >= line.find(kRecordTag)) {
    const auto record = decode_record(line);
    if (record) sink_(*record);
    return record.has_value();
  }
  const std::string_view part = trim(line.substr(tag));
  if (!part.ends_with(kMoreFollows) && !part.ends_with(kLastPart)) refuse_damaged_record();
  parts_ += part.substr(kPartTag.size(), part.size() - kPartTag.size() - 1);
  if (part.ends_with(kMoreFollows)) return true;
  // The whole record's checksum covers its parts, and their order.
  const auto record = decode_record(std::exchange(parts_, {}));
  if (!record) refuse_damaged_record();
  sink_(*record);
  return true;
}

}  // namespace commroof
