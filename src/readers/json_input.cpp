#include "readers/json_input.hpp"

#include "readers/formats.hpp"

namespace commroof::readers {

static std::string with_null_for_non_numbers(std::string_view text) {
  std::string json;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    std::size_t replaced = 0;
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (!in_string && text[i] == word.front() && text.substr(i).starts_with(word)) replaced = word.size();
    }
    const std::size_t length = std::max<std::size_t>(replaced, in_string && text[i] == '\\' ? 2 : 1);
    json += replaced > 0 ? "null" : text.substr(i, length);
    i += length - 1;
  }
  return json;
}

Json parse_json(const WholeJson& whole, const std::string& where) {
  std::string document = with_null_for_non_numbers(whole.text);
  // Blanks in place of a code fence keep the line numbers right.
  for (std::size_t i = 0; i < document.size() && document[i] != '{'; ++i)
    document[i] = document[i] == '\n' ? '\n' : ' ';
  try {
    return Json::parse(document);
  } catch (const Json::exception& error) {
    // Its message goes on to quote the input, which may be an environment's secret.
    const std::string_view message = error.what();
    const std::size_t from = message.find("] ") + 2;
    throw InputError(fmt::format("{}: {}.", where, message.substr(from, message.find("; last read") - from)));
  }
}

WholeJson whole_json(std::string_view text, const Source& source) {
  std::string closers;
  std::string closers_at_last_end;
  std::size_t last_end = 0;
  std::int64_t line = source.line.value_or(1);
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    line += c == '\n' ? 1 : 0;
    if (c == '"') in_string = !in_string;
    if (in_string) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '{' || c == '[') {
      closers += c == '{' ? '}' : ']';
      if (closers.size() > kDeepestNesting) {
        throw InputError(
            fmt::format("{}:{}: JSON may nest at most {} levels deep.", source.file, line, kDeepestNesting));
      }
    } else if ((c == '}' || c == ']') && !closers.empty()) {
      closers.pop_back();
      last_end = i + 1;
      if (closers.empty()) return {std::string(text.substr(0, last_end))};
      closers_at_last_end.assign(closers.rbegin(), closers.rend());
    }
  }
  return {last_end == 0 ? "{}" : std::string(text.substr(0, last_end)) + closers_at_last_end, true};
}

}  // namespace commroof::readers
