#pragma once

#include "catalogue/signature.hpp"

namespace commroof::catalogue {

using Matches = std::vector<const Signature*>;

/// The rows that match a line, in their order. A harmless row overrides all others but those of context.
Matches match_line(std::string_view line, Place place = Place::anywhere);
/// The first of the rows that shows a failure by itself. It is null if a notice comes before that.
const Signature* failure_among(const Matches& rows);

/// Whether the line has the form that dmesg or syslog gives the Linux kernel's messages.
bool is_kernel_line(std::string_view line);

/// The parts of a line that a row matched. Those that its pattern does not name are empty.
struct Captures {
  std::string_view words{};
  std::string_view ranks{};
  std::string_view host{};
  std::string_view peer{};
};
Captures capture(const Signature& row, std::string_view line);

/// NCCL prints its errors and its passing remarks at the same level, WARN.
enum class WarningSeverity : std::uint8_t { harmless, unknown, error };
WarningSeverity severity_of_warning(std::string_view message);

/// The row that explains an error message which stands alone, or null.
const Signature* explain_error(std::string_view message);
/// Prints an error of commroof's own, and then its cause and the fix if the catalogue knows them.
void print_explained_error(std::string_view message);

}  // namespace commroof::catalogue
