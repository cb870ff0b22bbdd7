#pragma once

#include "cli/command.hpp"
#include "result/result.hpp"

namespace commroof::cli {

/// The traced job whose calls `run` or `tune` measures.
struct JobOptions {
  Strings paths{};
  std::optional<int> nodes{};

  void add_to(std::vector<Option>& options, const std::string& help);

  [[nodiscard]] bool is_given() const { return !paths.empty(); }
  /// Returns only the job, and the notes on what could not be read. Throws InputError unless the inputs hold
  /// exactly one job with a call that can be measured, or if writing to `output` would change them.
  [[nodiscard]] Result read(const std::optional<std::string>& output) const;
};

}  // namespace commroof::cli
