#pragma once

#include "readers/lines/decoded_lines.hpp"

namespace commroof::readers {

/// The lines of a log, with nccl-tests' settings, its devices and NCCL's messages whole again where a
/// terminal's width broke them. The settings come first and are long, so they show the width.
/// A table's rows mend themselves, since their cells tell whether a break fell within a number.
class UnwrappedLines {
 public:
  explicit UnwrappedLines(TextInput& input) : input_(input) {}

  std::optional<Line> next();

 private:
  /// Keeps the line's text alive while the next is read, and says whether that could be its rest.
  bool look_past(Line& line);
  void join(Line& line, std::string_view gap);
  void mend_settings(Line& line);
  void mend_device(Line& line);
  void mend_message(Line& line);
  void mend_connection(Line& line);

  DecodedLines input_;
  std::size_t width_ = 0;  ///< 0 while nothing was found broken.
  std::string whole_;
  std::optional<Line> ahead_;
};

}  // namespace commroof::readers
