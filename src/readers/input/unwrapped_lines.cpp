#include "readers/input/unwrapped_lines.hpp"

#include <utility>

#include "util/regex.hpp"

namespace commroof::readers {
namespace {

/// A line can also be as long as the width by chance.
bool starts_new_line(std::string_view text) {
  return trim(text).empty() || contains(text, "NCCL ") || contains(text, "# ") || text.ends_with('#');
}

}  // namespace

std::optional<InputLine> UnwrappedLines::next() {
  std::optional<InputLine> line = ahead_ ? std::exchange(ahead_, std::nullopt) : input_.next();
  if (!line) return line;
  const std::string_view text = line->text;
  const bool is_comment = text.find('#') != std::string_view::npos;
  if (is_comment && contains(text, "# nThread")) {
    unwrap_settings(*line);
  } else if (width_ > 0 && is_comment && contains(text, " Rank ")) {
    unwrap_device(*line);
  } else if (text.size() == width_ && (contains(text, "NCCL INFO") || contains(text, "NCCL WARN"))) {
    unwrap_message(*line);
  }
  if (contains(line->text, "INFO Channel ")) unwrap_connection(*line);
  return line;
}

bool UnwrappedLines::read_ahead(InputLine& line) {
  if (line.text.data() != whole_.data()) whole_ = line.text;
  line.text = whole_;
  if (!ahead_) ahead_ = input_.next();
  return ahead_ && !starts_new_line(ahead_->text);
}

void UnwrappedLines::join(InputLine& line, std::string_view gap) {
  const InputLine rest = std::exchange(ahead_, std::nullopt).value();
  line.text = whole_.append(gap).append(rest.text);
  line.unfinished = rest.unfinished;
}

void UnwrappedLines::unwrap_settings(InputLine& line) {
  static const Regex kRest(R"(^[\w :()]*\d ?$)");
  static const Regex kWholeEnd(R"((validation|graph|unalign): ?\d+ ?$)");
  const bool is_broken = read_ahead(line) && kRest.matches(ahead_.value().text) &&
                         kWholeEnd.matches(whole_ + std::string(ahead_.value().text));
  width_ = is_broken ? line.text.size() : 0;
  if (is_broken) join(line, "");
}

/// A GPU's name must be whole even where the break fell between words: an H100 PCIe is no H100.
void UnwrappedLines::unwrap_device(InputLine& line) {
  if (!read_ahead(line)) return;
  const std::string_view rest = ahead_.value().text;
  const std::size_t word_end = std::min(rest.find(' ', 1), rest.size());
  // The settings may have lost a space at their break, so the width may be one more.
  const bool is_full = line.text.size() == width_ || line.text.size() == width_ + 1;
  if (line.text.size() + word_end >= width_ && !contains(rest, ": ")) join(line, is_full ? "" : " ");
}

void UnwrappedLines::unwrap_message(InputLine& line) {
  // Rows are padded, and messages seldom are.
  while (line.text.size() % width_ == 0 && line.text.size() < kMaxLineBytes && read_ahead(line) &&
         !contains(ahead_.value().text, "  "))
    join(line, "");
}

/// The transport comes last in a long line, and its form shows how to join it without knowing the width.
void UnwrappedLines::unwrap_connection(InputLine& line) {
  static const Regex kWhole(
      R"( : .* -> \d+\[\w+\] (\[(send|receive)\] )?via ((COLL)?NET/[\w ]+/\d+(\(\d+\))?(/GDRDMA(\(PCI\))?)?(/Shared)?|)"
      R"((P2P|SHM)/(direct pointer|\w+)(/\w+)*) *$)");
  if (!read_ahead(line)) return;
  const std::string_view rest = trim(ahead_.value().text);
  if (kWhole.matches(line.text) && !rest.starts_with('/') && !contains(rest, "DMA")) return;
  for (const std::string_view gap : {"", " "}) {
    if (!kWhole.matches(fmt::format("{}{}{}", line.text, gap, ahead_.value().text))) continue;
    join(line, gap);
    return;
  }
}

}  // namespace commroof::readers
