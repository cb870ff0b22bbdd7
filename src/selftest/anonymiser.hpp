#pragma once

#include <map>

#include "result/result.hpp"
#include "util/environment.hpp"

namespace commroof::selftest {

/// Replaces whatever tells whose machine a text comes from: names, addresses, folders and serial numbers.
/// The same address or id always gets the same replacement, so that a reader can still tell them apart.
class Anonymiser {
 public:
  /// Replaces this name wherever it stands as a whole word.
  void hide(std::string_view name, std::string replacement);
  /// Replaces the name with and without its domain, and the domain alone.
  void hide_host(std::string_view name);
  /// Hides a setting's value unless it is known to be harmless, and the host in a variable such as
  /// NCCL_COMM_ID.
  void hide_value_of(const Variable& variable);
  /// Most paths are found by their form, but not one with spaces in it.
  void hide_folder(std::string_view folder);

  std::string anonymise_line(std::string_view line);
  void anonymise(Result& result);

 private:
  std::string numbered(std::string_view kind, std::string_view original);
  [[nodiscard]] std::string without_names(std::string_view text) const;

  /// The longest comes first, so that a host's full name wins over its parts.
  std::vector<std::pair<std::string, std::string>> names_;
  std::map<std::string, std::map<std::string, std::size_t>> numbers_by_kind_;
};

/// Knows the names of this host and its user, its folders, and what the environment holds.
Anonymiser anonymiser_of_this_machine();

}  // namespace commroof::selftest
