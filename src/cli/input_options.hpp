#pragma once

#include "cli/command.hpp"
#include "readers/inference.hpp"

namespace commroof::cli {

/// The inputs of a reading command, and what the user knows about them.
struct InputOptions {
  struct FileLabel {
    std::string pattern;
    Label label;
  };

  Strings paths{};
  readers::Given given{};
  std::optional<std::string> link{};
  std::optional<std::string> nics{};
  std::vector<FileLabel> labels{};
  bool json = false;

  void add_to(std::vector<Option>& options);
  /// Without the paths and labels.
  void add_hints_to(std::vector<Option>& options);
  [[nodiscard]] Result read() const;
  /// Throws InputError if writing there would replace an input.
  void protect_inputs(const Result& result, const std::string& output) const;
};

std::string as_nics(const std::string& text);

}  // namespace commroof::cli
