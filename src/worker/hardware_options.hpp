#pragma once

#include <functional>

#include "protocol/call.hpp"
#include "protocol/record.hpp"
#include "util/error.hpp"

namespace commroof::worker {

/// The options that say what to measure on.
struct HardwareOptions {
  std::optional<BackendKind> backend{};
  std::vector<int> devices{};
  std::optional<std::string> nccl_lib{};

  /// NCCL if there is any sign of a GPU or a GPU option was given, so that a broken GPU is an error and not a
  /// quiet run on the CPU.
  [[nodiscard]] BackendKind choose_backend(const std::function<bool()>& has_gpu) const;
  /// Those of `--devices` in their order, or all. Throws InputError for one that is not visible.
  [[nodiscard]] std::vector<VisibleGpu> select(const std::vector<VisibleGpu>& visible) const;
};

}  // namespace commroof::worker
