#pragma once

#include <optional>
#include <string>

#include "backends/nccl_api.hpp"
#include "core/nccl_version.hpp"
#include "core/result.hpp"

namespace commroof::backends {

/// A loaded NCCL, or any library with its ABI.
class NcclLibrary {
 public:
  /// Loads the given file or folder, or else the first NCCL found. Throws MeasurementError.
  explicit NcclLibrary(const std::optional<std::string>& location);

  [[nodiscard]] const nccl::Api& api() const { return api_; }
  [[nodiscard]] const Library& description() const { return description_; }
  [[nodiscard]] bool can_capture_graphs() const { return version_ >= NcclVersion{2, 9, 0}; }
  [[nodiscard]] bool ranks_can_share_gpu() const { return version_ >= NcclVersion{2, 30, 3}; }

  /// Throws MeasurementError with NCCL's own explanation unless the status means success.
  void check(nccl::Status status, std::string_view doing) const;

 private:
  nccl::Api api_{};
  NcclVersion version_{};
  Library description_;
};

}  // namespace commroof::backends
