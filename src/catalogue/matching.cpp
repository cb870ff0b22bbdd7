#include "catalogue/matching.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "util/console.hpp"
#include "util/regex.hpp"

namespace commroof::catalogue {
namespace {

/// A log matches few rows, so a pattern is compiled alone only when it is first needed.
const Regex& compiled(const std::string& pattern) {
  static std::mutex mutex;
  static std::map<const std::string*, Regex> by_pattern;
  const std::scoped_lock lock(mutex);
  return by_pattern.try_emplace(&pattern, pattern.c_str()).first->second;
}

}  // namespace

Matches match_line(std::string_view line, Place place) {
  static const RegexSet kPatterns = [] {
    Strings patterns;
    for (const Signature& row : signatures()) patterns.push_back(row.pattern);
    return RegexSet(patterns);
  }();
  Matches rows;
  for (const int index : kPatterns.matching(line)) {
    const Signature& row = signatures()[static_cast<std::size_t>(index)];
    const bool is_in_place = place == Place::last_line ? row.place == place : row.place <= place;
    if (is_in_place && (row.unless.empty() || !compiled(row.unless).matches(line))) rows.push_back(&row);
  }
  if (std::ranges::find(rows, Role::harmless, &Signature::role) != rows.end())
    std::erase_if(rows, [](const Signature* row) { return row->role < Role::harmless; });
  return rows;
}

const Signature* failure_among(const Matches& rows) {
  const auto row = std::ranges::find_if(
      rows, [](const Signature* each) { return each->shows_failure() || each->is_notice(); });
  return row == rows.end() || (*row)->is_notice() ? nullptr : *row;
}

bool is_kernel_line(std::string_view line) {
  static const Regex kKernelLine(
      R"(^\[ *\d+\.\d{6}\] |^\[\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}\] |:\d\d\S* [\w.-]+ kernel: )");
  return kKernelLine.matches(line);
}

Captures capture(const Signature& row, std::string_view line) {
  const Regex& pattern = compiled(row.pattern);
  const auto groups = pattern.search(line);
  if (!groups) return {};
  const auto named = [&](const std::string& name) {
    const auto number = pattern.group_named(name);
    return number ? (*groups)[*number] : std::string_view();
  };
  return {groups->front(), named("ranks"), named("host"), named("peer")};
}

WarningSeverity severity_of_warning(std::string_view message) {
  const Matches rows = match_line(fmt::format("NCCL WARN {}", message));
  if (failure_among(rows) != nullptr) return WarningSeverity::error;
  // A notice is shown as a finding of its own.
  const auto is_benign = [](const Signature* row) { return row->role == Role::harmless || row->is_notice(); };
  return std::ranges::any_of(rows, is_benign) ? WarningSeverity::harmless : WarningSeverity::unknown;
}

const Signature* explain_error(std::string_view message) {
  const Matches rows = match_line(message);
  const auto was_seen = [&](std::string_view name) {
    return name == kAnyFailure || name == kNcclFailure ||
           std::ranges::find(rows, name, &Signature::name) != rows.end();
  };
  const auto row = std::ranges::find_if(rows, [&](const Signature* candidate) {
    return candidate->names_a_cause() && candidate->applies(was_seen);
  });
  return row == rows.end() ? nullptr : *row;
}

void print_explained_error(std::string_view message) {
  print_error(message);
  if (const Signature* const row = explain_error(message))
    print_diagnostic(fmt::format("cause [{}]: {}\nremedy: {}\nconfirm: {}\n", row->id, row->explanation,
                                 row->fix, row->confirm));
}

}  // namespace commroof::catalogue
