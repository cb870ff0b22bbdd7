#include "util/json.hpp"

namespace commroof {

void require_json(bool condition, const std::string& path, std::string_view wanted) {
  if (!condition) throw InputError(fmt::format("{} must be {}.", path, wanted));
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

}  // namespace commroof
