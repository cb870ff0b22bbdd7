#pragma once

#include <optional>
#include <string>

#include "backends/nccl_api.hpp"
#include "protocol/call.hpp"
#include "result/nccl_version.hpp"
#include "result/result.hpp"

namespace commroof::backends {

/// What a call to NCCL is for, as an error message says it.
struct CallPurpose {
  std::string_view doing;
  /// The call asks for something that a healthy library may lack, so "invalid usage" means unsupported.
  bool may_be_refused = false;
};

/// Throws Unsupported for a refusal and LibraryError for a fault. `detail` is NCCL's last warning.
[[noreturn]] void throw_nccl_error(nccl::Status status, CallPurpose purpose, std::string_view error,
                                   std::string_view detail);

/// A loaded NCCL, or any library with its ABI.
class NcclLibrary {
 public:
  /// Loads the given file or folder, or else the first NCCL found. Throws MeasurementError.
  explicit NcclLibrary(const std::optional<std::string>& location);

  [[nodiscard]] const nccl::Api& api() const { return api_; }
  [[nodiscard]] const Library& description() const { return description_; }
  [[nodiscard]] bool ranks_can_share_gpu() const { return is_nccl() && version_ >= NcclVersion{2, 30, 3}; }
  [[nodiscard]] bool is_nccl() const { return family_of(description_) == LibraryFamily::nccl; }
  /// If this is false, commroof builds the collective from sends and receives.
  [[nodiscard]] bool has_call_for(Collective collective) const;

  // Each returns the reason why the library cannot do this, or nothing if it can.
  [[nodiscard]] std::optional<std::string> why_not(const Call& call) const;
  [[nodiscard]] std::optional<std::string> why_not(Launch launch) const;
  [[nodiscard]] std::optional<std::string> why_not(Registration registration) const;

  /// Throws with NCCL's own explanation unless the status means success.
  void check(nccl::Status status, CallPurpose purpose) const;

  /// Runs the calls, between ncclGroupStart and ncclGroupEnd if there are several.
  template <class Calls>
  void in_group(bool are_several, CallPurpose purpose, Calls calls) const {
    if (are_several) check(api_.group_start(), purpose);
    calls();
    if (are_several) check(api_.group_end(), purpose);
  }

 private:
  /// `symbol` is empty for a feature that has none.
  [[nodiscard]] std::optional<std::string> why_missing(std::string_view feature, NcclVersion since,
                                                       std::string_view symbol = "",
                                                       bool has_symbol = true) const;

  nccl::Api api_{};
  NcclVersion version_{};
  Library description_;
};

}  // namespace commroof::backends
