#pragma once

#include "bootstrap/job.hpp"
#include "protocol/record.hpp"

namespace commroof::worker {

/// The GPUs of this process's ranks: by its local rank, from NCCL_TESTS_DEVICE on, or all that it sees if its
/// launcher has given it just enough. Throws MeasurementError if there are too few.
std::vector<VisibleGpu> gpus_by_local_rank(const std::vector<VisibleGpu>& visible, const bootstrap::Job& job,
                                           int ranks_each);

/// Where a GPU was chosen twice.
struct Overlap {
  bool within_a_node = false;
  bool anywhere = false;
};
/// Collective.
Overlap find_overlap(const std::vector<VisibleGpu>& chosen, bootstrap::Job& job);

}  // namespace commroof::worker
