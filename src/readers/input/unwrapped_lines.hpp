#pragma once

#include "readers/input/decoded_lines.hpp"

namespace commroof::readers {

/// Joins nccl-tests' settings line, its device lines and NCCL's messages where a terminal wrapped them. The
/// settings line comes first and is long, so it shows the terminal's width. TableRow joins wrapped rows,
/// since only their cells tell whether a break fell within a number.
class UnwrappedLines {
 public:
  explicit UnwrappedLines(InputFile& input) : input_(input) {}

  std::optional<InputLine> next();

 private:
  /// Reads the next line while keeping this one's text alive. Returns whether it could continue this one.
  bool read_ahead(InputLine& line);
  void join(InputLine& line, std::string_view gap);
  void unwrap_settings(InputLine& line);
  void unwrap_device(InputLine& line);
  void unwrap_message(InputLine& line);
  void unwrap_connection(InputLine& line);

  DecodedLines input_;
  std::size_t width_ = 0;  ///< It is 0 until a wrapped line has been found.
  std::string whole_;
  std::optional<InputLine> ahead_;
};

}  // namespace commroof::readers
