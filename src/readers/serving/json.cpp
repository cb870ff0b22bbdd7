// The results of vLLM's and SGLang's serving benchmarks, one after the other or in a list.

#include "readers/formats.hpp"
#include "readers/input/json_parser.hpp"
#include "readers/serving/figures.hpp"

namespace commroof::readers {
namespace {

/// Only figures and names are kept, because SGLang's result also holds the server's settings and API key.
void read_serving_result(const Json& json, std::int64_t line, ParsedFile& file) {
  ServingPoint point{.line = line};
  for (const auto& [key, value] : json.items()) {
    if (const auto figure = parse_figure(text_at(json, key.c_str())))
      set_serving_figure(point, letters_and_digits(key), *figure);
  }
  if (const auto sent = parse_count(text_at(json, "num_prompts"));
      !point.failed && point.ok && sent >= point.ok)
    point.failed = *sent - *point.ok;
  if (!complete_serving_point(point)) {
    file.note_unread(line, "this result was left out, because it has no throughput and no times.");
    return;
  }
  const bool is_sglang = json.contains("total_output_tokens_retokenized");
  file.add_serving_point({.model = name_at(json, "model_id"),
                          .backend = name_at(json, json.contains("backend") ? "backend" : "endpoint_type"),
                          .tool = is_sglang ? "SGLang" : "vLLM"},
                         std::move(point));
}

void read_serving_results(InputFile input, ParsedFile& file) {
  // The lists of every request's times and text are most of a result, and are not needed.
  const auto discard = [](const std::string& /*key*/, const Json& /*item*/) {};
  bool follows_error = false;
  while (const auto json = parse_json_object(input, kMaxJsonBytes, discard)) {
    // The objects that follow an error may be parts of the damaged result.
    if (follows_error && (json->error || !json->object.contains("output_throughput"))) continue;
    follows_error = json->error.has_value();
    if (!json->error) read_serving_result(json->object, json->line, file);
    if (json->error)
      file.note_unread(json->line, fmt::format("this result was left out, because its JSON is {}.",
                                               json->is_cut ? "cut short" : "not valid"));
  }
}

}  // namespace

void read_serving_json(InputFile& input, ParsedFile& file) {
  const std::string whole = input.read_all(kMaxJsonBytes);
  std::int64_t line = 1;
  for (std::string_view text = whole; !text.empty();) {
    // A brace at the start of a line opens a result, even if the one before it was cut short.
    const std::string_view part = text.substr(0, text.find("\n{", 1));
    read_serving_results({file.name, part, line}, file);
    line += std::ranges::count(part, '\n');
    text.remove_prefix(part.size());
  }
}

}  // namespace commroof::readers
