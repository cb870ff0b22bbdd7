#include "readers/input/decoded_lines.hpp"

#include "util/json.hpp"
#include "util/regex.hpp"

namespace commroof::readers {

std::optional<InputLine> DecodedLines::next() {
  static const Regex kEscapedControl(R"((\^M|#015)+$|(\^\[|#033|\\033|\\x1[bB]|\\e)\[[0-9;]*[A-Za-z])");
  static const Regex kMarkdownEscape(R"(\\([_#*<>\[\]=+-]))");
  std::optional<InputLine> line;
  while (unpacked_.empty()) {
    line = input_.next_line();
    if (!line) return line;
    if (!contains(line->text, "\"") || !unpack(*line)) break;
  }
  if (!unpacked_.empty()) {
    current_ = std::move(unpacked_.front());
    unpacked_.pop_front();
    line = InputLine{current_, unpacked_from_};
  }
  const std::string_view text = line.value().text;
  if ((contains(text, "^") || contains(text, "#0") || contains(text, "\\")) &&
      kEscapedControl.matches(text)) {
    current_ = kEscapedControl.replace_all(std::string(text), "");
    line.value().text = current_;
  }
  if (contains(line->text, "\\") && kMarkdownEscape.matches(line->text)) {
    current_ = kMarkdownEscape.replace_all(std::string(line->text), R"(\1)");
    line->text = current_;
  }
  return line;
}

bool DecodedLines::unpack(const InputLine& line) {
  static const Regex kListItem(R"(^\s*("(?:[^"\\]|\\.)*"),?\s*$)");
  static const Regex kMember(R"re("([\w.-]+)"\s*:\s*("(?:[^"\\]|\\.)*"))re");
  static const Regex kKeyOfALog(
      "^(log|message|MESSAGE|msg|textPayload|line|stdout|stderr|exc|exc_info|exception)$");
  unpacked_from_ = line.number;
  if (const auto item = kListItem.search(line.text)) {
    if (!skips_list_) add_lines_of((*item)[1]);
    return true;
  }
  // Ansible prints a command's output twice: whole, and as a list of lines.
  skips_list_ = has_whole_output_ && contains(line.text, "_lines\": [");
  bool holds_a_log = false;
  std::string_view rest = line.text;
  for (auto member = kMember.search(rest); member; member = kMember.search(rest)) {
    rest = text_after(rest, member->front());
    if (!kKeyOfALog.matches((*member)[1]) && !contains((*member)[2], "\\n")) continue;
    has_whole_output_ = has_whole_output_ || (*member)[1] == "stdout";
    holds_a_log = true;
    add_lines_of((*member)[2]);
  }
  return holds_a_log;
}

void DecodedLines::add_lines_of(std::string_view literal) {
  const Json decoded = Json::parse(literal, nullptr, false);
  const std::string text = decoded.is_string() ? decoded.get<std::string>() : std::string(literal);
  InputFile lines("", text);
  while (const auto line = lines.next_line()) unpacked_.emplace_back(line->text);
}

}  // namespace commroof::readers
