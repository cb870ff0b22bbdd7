#include "core/result_json.hpp"

#include "core/result_fields.hpp"

namespace commroof {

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
