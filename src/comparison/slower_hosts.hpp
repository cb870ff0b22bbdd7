#pragma once

// Which hosts got slower, where both sides ran on the same ones.

#include "comparison/processes.hpp"

namespace commroof::comparison {

/// A host's time in B against its own time in A, over the range of sizes where it lost most.
struct HostChange {
  Strings hosts{};  ///< Several if they always ran together, so that the data cannot tell them apart.
  Bytes from_bytes = 0;
  Bytes to_bytes = 0;
  double change = 0;
  double low = 0;    ///< The change's lower confidence bound.
  double usual = 0;  ///< The median host's change.
};

/// Returns the hosts that lost more than noise explains, the worst first. The noise margin allows for the
/// number of hosts and of comparisons.
std::vector<HostChange> slower_hosts(const ProcessTimes& a, const ProcessTimes& b, const CommonSizes& common,
                                     std::size_t comparisons);

}  // namespace commroof::comparison
