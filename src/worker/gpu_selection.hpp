#pragma once

#include "bootstrap/world.hpp"
#include "protocol/record.hpp"
#include "util/environment.hpp"

namespace commroof::worker {

/// Chooses this process's GPUs by its local rank, or from NCCL_TESTS_DEVICE on. If the launcher shows it just
/// enough GPUs, it uses those. Throws MeasurementError if there are too few.
std::vector<VisibleGpu> gpus_by_local_rank(const std::vector<VisibleGpu>& visible,
                                           const bootstrap::World& world, int ranks_each);

/// Returns the variables that ranks on one GPU need before CUDA starts.
std::vector<Variable> cuda_settings_for_sharing(int ranks_each);

/// Tells whether a GPU was chosen for more than one rank.
struct GpuOverlap {
  bool within_a_node = false;
  bool anywhere = false;
};
/// Collective.
GpuOverlap find_overlap(const std::vector<VisibleGpu>& chosen, bootstrap::World& world);

/// Tells whether every process is an MPS client whose library can share its GPU, and none poses as another
/// node than the others on that GPU. Collective, so that all take the same way.
bool agree_on_mps(const std::vector<VisibleGpu>& chosen, bool library_can_share, bootstrap::World& world);

}  // namespace commroof::worker
