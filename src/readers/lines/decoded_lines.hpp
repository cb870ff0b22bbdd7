#pragma once

#include <deque>

#include "readers/lines/text_input.hpp"

namespace commroof::readers {

/// The lines that a program printed, where a log collector has put them into JSON strings, as Docker,
/// journald and Ansible do, or has spelt out their control characters, as `cat -v` and syslog do.
class DecodedLines {
 public:
  explicit DecodedLines(TextInput& input) : input_(input) {}

  /// Lines that came out of one line of the input share its number.
  std::optional<Line> next();

 private:
  bool unpack(const Line& line);
  void add_lines_of(std::string_view literal);

  TextInput& input_;
  std::deque<std::string> unpacked_;
  std::int64_t unpacked_from_ = 0;
  std::string current_;
  bool has_whole_output_ = false;
  bool skips_list_ = false;
};

}  // namespace commroof::readers
