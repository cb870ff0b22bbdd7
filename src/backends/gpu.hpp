#pragma once

// Everything that needs CUDA, behind a header that does not. Without a toolkit, no_cuda.cpp defines these.

#include <memory>

#include "backends/nccl_library.hpp"
#include "bench/backend.hpp"
#include "core/record.hpp"
#include "job/group.hpp"

namespace commroof::backends {

/// Throws MeasurementError with the reason if CUDA offers no GPU.
std::vector<VisibleGpu> list_gpus();
/// Runs a kernel on the GPU to prove that it works, and gives its free memory.
Bytes try_gpu(int index);
int multiprocessor_count(int index);

/// Collective over the group. The backend belongs to the calling thread.
std::unique_ptr<bench::Backend> open_nccl_backend(const NcclLibrary& library, int gpu_index,
                                                  job::Group& group);

}  // namespace commroof::backends
