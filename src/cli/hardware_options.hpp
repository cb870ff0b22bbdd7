#pragma once

#include "cli/command.hpp"
#include "core/call.hpp"
#include "core/record.hpp"

namespace commroof::cli {

/// The options that say what to measure on.
struct HardwareOptions {
  std::optional<BackendKind> backend{};
  std::vector<int> devices{};
  std::optional<std::string> nccl_lib{};

  void add_to(std::vector<Option>& options);

  /// NCCL if there is any sign of a GPU or a GPU option was given, so that a broken GPU is an error and not a
  /// quiet run on the CPU.
  [[nodiscard]] BackendKind choose_backend(const std::function<bool()>& has_gpu) const;
  /// Those of `--devices` in their order, or all. Throws InputError for one that is not visible.
  [[nodiscard]] std::vector<VisibleGpu> select(const std::vector<VisibleGpu>& visible) const;
};

}  // namespace commroof::cli
