#pragma once

#include <deque>

#include "readers/input/input_file.hpp"

namespace commroof::readers {

/// Recovers the lines that a program printed. Docker, journald and Ansible put them into JSON strings, and
/// `cat -v` and syslog spell out their control characters.
class DecodedLines {
 public:
  explicit DecodedLines(InputFile& input) : input_(input) {}

  /// Lines that came out of one line of the input share its number.
  std::optional<InputLine> next();

 private:
  bool unpack(const InputLine& line);
  void add_lines_of(std::string_view literal);

  InputFile& input_;
  std::deque<std::string> unpacked_;
  std::int64_t unpacked_from_ = 0;
  std::string current_;
  bool has_whole_output_ = false;
  bool skips_list_ = false;
};

}  // namespace commroof::readers
