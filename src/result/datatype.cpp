#include "result/datatype.hpp"

#include "util/enum_names.hpp"

namespace commroof {

std::optional<Datatype> find_datatype(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Datatype>, 11> kAliases{{
      {"byte", Datatype::uint8},
      {"long", Datatype::int64},
      {"char", Datatype::int8},
      {"int", Datatype::int32},
      {"float16", Datatype::float16},
      {"float32", Datatype::float32},
      {"float64", Datatype::float64},
      {"bf16", Datatype::bfloat16},
      {"bfloat", Datatype::bfloat16},
      {"fp8_e4m3", Datatype::f8e4m3},
      {"fp8_e5m2", Datatype::f8e5m2},
  }};
  for (const auto& [alias, type] : kAliases) {
    if (name == alias) return type;
  }
  return parse_name<Datatype>(name);
}

}  // namespace commroof
