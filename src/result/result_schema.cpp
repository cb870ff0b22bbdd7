#include "result/result_fields.hpp"
#include "result/result_json.hpp"

namespace commroof {
namespace {

/// What read_json accepts for a T.
template <class T>
Json schema_of() {
  if constexpr (kIsOptional<T>) {
    Json schema = schema_of<typename T::value_type>();
    schema["type"] = Json::array({schema["type"], "null"});
    if (schema.contains("enum")) schema["enum"].push_back(nullptr);
    return schema;
  } else if constexpr (kIsVector<T>) {
    return {{"type", "array"}, {"items", schema_of<typename T::value_type>()}};
  } else if constexpr (NamedEnum<T>) {
    return {{"type", "string"}, {"enum", all_names<T>()}};
  } else if constexpr (Is<T, bool> || Is<T, std::string>) {
    return {{"type", Is<T, bool> ? "boolean" : "string"}};
  } else if constexpr (std::is_arithmetic_v<T>) {
    return {{"type", std::integral<T> ? "integer" : "number"}, {"minimum", 0}};
  } else {
    Json schema{{"type", "object"}, {"required", Json::array()}, {"properties", Json::object()}};
    auto add = [&]<class Field>(const char* key, const Field& /*field*/) {
      schema["properties"][key] = schema_of<Field>();
      if (!kIsOptional<Field> && !kIsVector<Field>) schema["required"].push_back(key);
    };
    const T blank{};
    describe_fields(add, blank);
    return schema;
  }
}

/// A line for each key: whatever holds no further properties stays on one.
// NOLINTNEXTLINE(misc-no-recursion)
std::string laid_out(const Json& json, const std::string& indent, bool is_key_list) {
  std::string flat = dump_json(json, JsonLayout::one_line);
  if (!json.is_object() || (!is_key_list && !contains(flat, "\"properties\":"))) return flat;
  Strings lines;
  for (const auto& [key, value] : json.items())
    lines.push_back(
        fmt::format("{} \"{}\": {}", indent, key, laid_out(value, indent + " ", key == "properties")));
  return fmt::format("{{\n{}\n{}}}", join(lines, ",\n"), indent);
}

}  // namespace

std::string result_schema() {
  Json schema{{"$schema", "https://json-schema.org/draft/2020-12/schema"},
              {"title", "A commroof result"},
              {"description",
               "reference/result-format.md explains the keys. Later releases may add keys and names."}};
  schema.update(schema_of<Result>());
  schema["properties"]["failures"] = schema_of<Strings>();
  schema["required"].push_back("format");
  schema["properties"]["format"] = {{"const", kResultFormat}};
  return laid_out(schema, "", false) + "\n";
}

}  // namespace commroof
