#pragma once

#include <functional>

#include "backends/backend_table.hpp"
#include "protocol/record.hpp"
#include "util/error.hpp"

namespace commroof::worker {

/// The options that say what to measure on.
struct HardwareOptions {
  std::optional<backends::BackendKind> backend{};
  std::vector<int> devices{};
  std::optional<std::string> nccl_lib{};

  /// Without --backend, this chooses NCCL if there is any sign of a GPU or a GPU option was given. A broken
  /// GPU is then an error, and not a silent run on the CPU.
  [[nodiscard]] backends::BackendKind choose_backend(const std::function<bool()>& has_gpu) const;
  /// Returns the GPUs of --devices in their order, or all. Throws InputError for one that is not visible.
  [[nodiscard]] std::vector<VisibleGpu> select(const std::vector<VisibleGpu>& visible) const;
};

}  // namespace commroof::worker
