#pragma once

#include "util/error.hpp"
#include "util/suggestion.hpp"
#include "util/text.hpp"

namespace commroof {

/// An enum with a function `names_of(Enum)` beside it, which lists its names in order.
template <class Enum>
concept NamedEnum = requires(Enum value) { names_of(value); };

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum>
constexpr std::optional<Enum> parse_name(std::string_view name) {
  const auto names = names_of(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names.at(i) == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

template <NamedEnum Enum>
Strings all_names() {
  const auto names = names_of(Enum{});
  return {names.begin(), names.end()};
}

/// Throws InputError, listing the names.
template <NamedEnum Enum>
Enum require_name(const std::string& text) {
  if (const auto known = parse_name<Enum>(text)) return *known;
  throw InputError(not_one_of(text, all_names<Enum>()));
}

}  // namespace commroof
