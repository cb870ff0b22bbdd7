#include "core/result_json.hpp"

#include "core/result_fields.hpp"

namespace commroof {

void require_json(bool condition, const std::string& path, std::string_view wanted) {
  if (!condition) throw InputError(textf("{} must be {}.", path, wanted));
}

const Json& member(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

const Json& list_at(const Json& object, const char* key) {
  static const Json kEmpty = Json::array();
  return member(object, key).is_array() ? member(object, key) : kEmpty;
}

std::string text_at(const Json& object, const char* key) {
  const Json& value = member(object, key);
  if (value.is_string()) return std::string(trim(value.get_ref<const std::string&>()));
  // A tool that passed the file through floating point writes 1024 as 1024.0.
  std::string number = value.is_number() ? value.dump() : "";
  if (number.ends_with(".0")) number.resize(number.size() - 2);
  return number;
}

std::optional<std::string> name_at(const Json& object, const char* key) {
  std::string name = text_at(object, key);
  return name.empty() ? std::nullopt : std::optional(std::move(name));
}

std::string dump_json(const Json& json, JsonLayout layout) {
  const bool indented = layout == JsonLayout::indented;
  // ASCII only, so that no control character of any range reaches a terminal.
  return json.dump(indented ? 1 : -1, ' ', true, Json::error_handler_t::replace) + (indented ? "\n" : "");
}

Json result_to_json_value(const Result& result) {
  Json json{{"format", kResultFormat}};
  json.update(to_json_value(result));
  return json;
}

Result result_from_json_value(const Json& json) {
  int format = 0;
  require_json(json.contains("format"), ".format", "present");
  read_json(json["format"], format, ".format");
  if (format > kResultFormat) {
    throw InputError(textf("this result has format {}, and {} reads up to format {}. Upgrade commroof.",
                           format, product_version(), kResultFormat));
  }
  Result result;
  read_json(json, result, "");
  return result;
}

std::string result_to_json(const Result& result) { return dump_json(result_to_json_value(result)); }

Result result_from_json(std::string_view text) {
  try {
    return result_from_json_value(Json::parse(text));
  } catch (const Json::exception& error) {
    throw InputError(error.what());
  }
}

}  // namespace commroof
