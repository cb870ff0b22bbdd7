#pragma once

#include "cli/command.hpp"
#include "util/environment.hpp"

namespace commroof::cli {

/// When and how much the recorder records.
struct RecorderOptions {
  std::optional<std::int64_t> delay_ms{};
  std::optional<std::int64_t> window_ms{};
  std::optional<std::int64_t> every_ms{};
  std::optional<std::int64_t> max_kernels{};
  std::optional<std::int64_t> max_bytes{};
  std::optional<std::string> cupti{};

  void add_to(std::vector<Option>& options);
  /// These make a job load the recorder. A profiler that the user has set up keeps its place, with a note.
  [[nodiscard]] std::vector<Variable> variables(const std::string& folder) const;
};

}  // namespace commroof::cli
