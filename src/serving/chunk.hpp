#pragma once

#include <optional>
#include <string>

namespace commroof::serving {

/// A count of 0 is unknown: servers that do not count send that.
struct Usage {
  std::optional<int> input_tokens{};
  std::optional<int> output_tokens{};
  int reasoning_tokens = 0;  ///< Among the output tokens.
};

/// One event of a stream.
struct Chunk {
  int words = 0;  ///< In its text, reasoning and tool calls. White space alone counts as one word.
  int bytes = 0;  ///< In its text and reasoning.
  bool has_reasoning = false;
  /// Its text is empty, and it neither opens nor closes the stream. Only the counts show if it is a token.
  bool is_blank = false;
  std::optional<std::string> finish_reason{};
  Usage usage{};
  std::optional<std::string> error{};
};
/// Nothing unless it is a JSON object.
std::optional<Chunk> parse_chunk(std::string_view data);

}  // namespace commroof::serving
