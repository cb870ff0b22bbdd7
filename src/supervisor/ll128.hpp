#pragma once

// NCCL turns LL128 off on paths where it can corrupt data, but not if NCCL_PROTO asks for it.

#include <optional>
#include <string_view>

#include "util/environment.hpp"

namespace commroof::supervisor {

/// Tells whether the setting names LL128 or excludes only other protocols, so that NCCL skips its check.
bool forces_ll128(const Variable& setting);

/// Returns nothing unless the message is the all-reduce row of NCCL's table of latencies and bandwidths.
std::optional<bool> enables_ll128(std::string_view message);

}  // namespace commroof::supervisor
