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
  double low = 0;    ///< The least change that the noise leaves possible.
  double usual = 0;  ///< The median host's change.
};

/// Those that lost more than noise explains, given how many hosts there are and that many such comparisons.
/// The worst comes first.
std::vector<HostChange> slower_hosts(const Processes& a, const Processes& b, std::size_t comparisons);

}  // namespace commroof::comparison
