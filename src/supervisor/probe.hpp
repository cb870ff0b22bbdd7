#pragma once

// Looking at machines through workers, since the supervisor never touches CUDA. All of these throw the
// worker's own reason.

#include "supervisor/layout.hpp"
#include "util/clock.hpp"

namespace commroof::supervisor {

/// This host's GPUs and NCCL.
Inventory probe(const Strings& arguments, Seconds timeout);

/// Completes a layout that has a cluster, with one rank for each GPU of a host unless `per_node` says
/// otherwise, and returns every host's description.
std::vector<Host> probe_cluster(Layout& layout, std::optional<int> per_node, Seconds timeout);

/// Gives the cluster's hosts their `after` snapshots.
void add_final_snapshots(const Layout& layout, Seconds timeout, std::vector<Host>& hosts);

}  // namespace commroof::supervisor
