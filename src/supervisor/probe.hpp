#pragma once

// The supervisor never touches CUDA, so workers inspect the machines. These throw a failed worker's error.

#include "supervisor/layout.hpp"
#include "util/clock.hpp"

namespace commroof::supervisor {

/// Lists this host's GPUs and its NCCL.
Inventory probe(const Strings& arguments, Seconds timeout);

/// Completes a layout that has a cluster, with one rank for each GPU of a host unless `per_node` says
/// otherwise, and returns every host's description.
std::vector<Host> probe_cluster(Layout& layout, std::optional<int> per_node, Seconds timeout);

void add_final_snapshots(const Layout& layout, Seconds timeout, std::vector<Host>& hosts);

}  // namespace commroof::supervisor
