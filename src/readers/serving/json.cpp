#include <algorithm>

#include "readers/formats.hpp"
#include "readers/json_input.hpp"
#include "readers/serving/figures.hpp"
#include "util/regex.hpp"
#include "util/text.hpp"

namespace commroof::readers {
namespace {

/// Nothing else of it is kept: SGLang's holds the server's settings, its API key among them.
void read_serving_result(const Json& json, std::int64_t line, Reading& reading) {
  ServingPoint point{.line = line};
  for (const auto& [key, value] : json.items()) {
    if (const auto figure = parse_figure(text_at(json, key.c_str())))
      set_serving_figure(point, letters_and_digits(key), *figure);
  }
  if (const auto sent = parse_count(text_at(json, "num_prompts"));
      !point.failed && point.ok && sent >= point.ok)
    point.failed = *sent - *point.ok;
  if (!complete_serving_point(point)) {
    reading.complain(line, "this result was left out, because it has no throughput and no times.");
    return;
  }
  const bool is_sglangs = json.contains("total_output_tokens_retokenized");
  reading.add_serving_point({.model = name_at(json, "model_id"),
                             .backend = name_at(json, json.contains("backend") ? "backend" : "endpoint_type"),
                             .tool = is_sglangs ? "SGLang" : "vLLM"},
                            std::move(point));
}

}  // namespace

bool starts_serving_json(std::string_view start) {
  static const Regex kOpening(R"(^\s*(```\w*\s*)?(\[\s*)?\{)");
  static const Regex kKnownKey(R"re("(output_throughput|dataset_name|num_prompts)"\s*:)re");
  return kOpening.matches(start) && kKnownKey.matches(start);
}

void read_serving_json(std::string_view text, Reading& reading) {
  std::int64_t line = 1;
  std::size_t counted_to = 0;
  // A brace at the start of a line opens a result, even if the one before it was cut short.
  std::size_t next_opening = 0;
  for (std::size_t start = text.find('{'); start != std::string_view::npos;) {
    line += std::count(text.begin() + counted_to, text.begin() + start, '\n');
    counted_to = start;
    if (next_opening <= start) next_opening = std::min(text.find("\n{", start), text.size());
    const WholeJson whole = whole_json(text.substr(start, next_opening - start), {reading.file, line});
    std::optional<Json> json;
    try {
      if (!whole.was_cut) json = parse_json(whole, "this result was left out, because its JSON is damaged");
    } catch (const InputError& error) {
      reading.complain(line, error.what());
    }
    if (whole.was_cut) reading.complain(line, "this result was left out, because its JSON is cut short.");
    if (json) read_serving_result(*json, line, reading);
    start = text.find('{', whole.was_cut ? next_opening : start + whole.text.size());
  }
}

}  // namespace commroof::readers
