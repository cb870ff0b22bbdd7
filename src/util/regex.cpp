#include "util/regex.hpp"

#include <re2/re2.h>

#include <stdexcept>

namespace commroof {

Regex::Regex(const char* pattern) : compiled_(std::make_shared<const re2::RE2>(pattern, re2::RE2::Latin1)) {
  if (!compiled_->ok()) throw std::logic_error(compiled_->error());
}

bool Regex::matches(std::string_view text) const {
  return compiled_->Match({text.data(), text.size()}, 0, text.size(), re2::RE2::UNANCHORED, nullptr, 0);
}

std::optional<std::vector<std::string_view>> Regex::search(std::string_view text) const {
  const re2::StringPiece subject(text.data(), text.size());
  // Asking for no groups is many times faster, and most lines do not match.
  if (!matches(text)) return std::nullopt;
  std::vector<re2::StringPiece> found(static_cast<std::size_t>(compiled_->NumberOfCapturingGroups()) + 1);
  compiled_->Match(subject, 0, text.size(), re2::RE2::UNANCHORED, found.data(),
                   static_cast<int>(found.size()));
  std::vector<std::string_view> groups;
  groups.reserve(found.size());
  for (const re2::StringPiece& group : found) groups.emplace_back(group.data(), group.size());
  return groups;
}

std::string Regex::replace_all(std::string text, const char* replacement) const {
  re2::RE2::GlobalReplace(&text, *compiled_, replacement);
  return text;
}

}  // namespace commroof
