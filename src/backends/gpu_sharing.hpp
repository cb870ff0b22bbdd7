#pragma once

#include <vector>

#include "backends/nccl_library.hpp"
#include "bootstrap/job.hpp"
#include "util/environment.hpp"

namespace commroof::backends {

/// What ranks on one GPU need before CUDA starts.
std::vector<Variable> cuda_settings_for_sharing(int threads);

/// What they need before NCCL starts. Threads of one process run at the same time; processes pose as separate
/// nodes and take turns. A user's own setting stays where it is safe; otherwise this throws.
std::vector<Variable> nccl_settings_for_sharing(const NcclLibrary& library, const bootstrap::Job& job,
                                                int threads, int multiprocessors);

}  // namespace commroof::backends
