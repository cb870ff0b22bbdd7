#pragma once

// NCCL turns LL128 off on paths where it can corrupt data, but not if NCCL_PROTO asks for it.

#include <optional>
#include <string_view>

#include "util/environment.hpp"

namespace commroof::supervisor {

/// Whether the setting names LL128 or excludes only other protocols, so that NCCL skips its check.
bool forces_ll128(const Variable& setting);

/// What NCCL's check found, if the message is the row for all-reduce in its table of latencies and
/// bandwidths.
std::optional<bool> enables_ll128(std::string_view message);

}  // namespace commroof::supervisor
