#pragma once

// Maps structs to and from JSON through one `describe_fields` per struct.
// nlohmann/json is slow to compile: include this header from few files.

#include <concepts>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "util/enum_names.hpp"

namespace commroof {

using Json = nlohmann::ordered_json;

/// Lets one `describe_fields` serve reading and writing.
template <class Actual, class Wanted>
concept Is = std::same_as<std::remove_const_t<Actual>, Wanted>;

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;
template <class T>
inline constexpr bool kIsVector = false;
template <class T>
inline constexpr bool kIsVector<std::vector<T>> = true;

/// Unknown values are written as null, so every key is always there.
template <class T>
Json to_json_value(const T& value) {
  if constexpr (kIsOptional<T>) {
    return value ? to_json_value(*value) : Json();
  } else if constexpr (kIsVector<T>) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(to_json_value(item));
    return list;
  } else if constexpr (NamedEnum<T>) {
    return std::string(name_of(value));
  } else if constexpr (std::is_arithmetic_v<T> || Is<T, std::string>) {
    return value;
  } else {
    Json object = Json::object();
    auto write = [&](const char* key, const auto& field) { object[key] = to_json_value(field); };
    describe_fields(write, value);
    return object;
  }
}

/// Throws InputError, naming the path, unless the condition holds.
void require_json(bool condition, const std::string& path, std::string_view wanted);

template <class T>
void read_json_scalar(const Json& json, T& value, const std::string& path) {
  if constexpr (Is<T, bool>) {
    require_json(json.is_boolean(), path, "true or false");
  } else if constexpr (std::integral<T>) {
    require_json(json.is_number_unsigned() && std::in_range<T>(json.get<std::uint64_t>()), path,
                 "a whole number, not negative");
  } else if constexpr (std::floating_point<T>) {
    require_json(json.is_number() && json.get<double>() >= 0, path, "a number, not negative");
  } else {
    require_json(json.is_string(), path, "a string");
  }
  value = json.get<T>();
}

/// Ignores unknown keys. Optional values and lists may be missing.
template <class T>
void read_json(const Json& json, T& value, const std::string& path) {
  if constexpr (kIsOptional<T>) {
    if (!json.is_null()) read_json(json, value.emplace(), path);
  } else if constexpr (kIsVector<T>) {
    require_json(json.is_array() || json.is_null(), path, "a list");
    for (const Json& item : json) {
      const std::string item_path = fmt::format("{}[{}]", path, value.size());
      read_json(item, value.emplace_back(), item_path);
    }
  } else if constexpr (NamedEnum<T>) {
    const auto known = parse_name<T>(json.is_string() ? json.get<std::string>() : "");
    if (!known) require_json(false, path, "one of " + join(all_names<T>(), ", "));
    value = known.value_or(value);
  } else if constexpr (std::is_arithmetic_v<T> || Is<T, std::string>) {
    read_json_scalar(json, value, path);
  } else {
    require_json(json.is_object(), path, "an object");
    const Json missing;
    auto read = [&](const char* key, auto& field) {
      const auto found = json.find(key);
      read_json(found == json.end() ? missing : *found, field, path + "." + key);
    };
    describe_fields(read, value);
  }
}

/// Returns null for anything that is missing, so that look-ups chain.
const Json& member(const Json& object, const char* key);
const Json& list_at(const Json& object, const char* key);
/// Returns a string or a number as text, since some tools quote their numbers. Anything else gives "".
std::string text_at(const Json& object, const char* key);
std::optional<std::string> name_at(const Json& object, const char* key);

enum class JsonLayout : std::uint8_t { one_line, indented };
std::string dump_json(const Json& json, JsonLayout layout = JsonLayout::indented);

}  // namespace commroof
