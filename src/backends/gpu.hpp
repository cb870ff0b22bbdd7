#pragma once

// Everything that needs CUDA, behind a header that does not. Without a toolkit, no_cuda.cpp refuses the
// calls.

#include "backends/factory.hpp"
#include "backends/nccl_library.hpp"

namespace commroof::backends {

/// Throws MeasurementError with the reason if CUDA finds no GPU.
std::vector<VisibleGpu> list_gpus();
Device describe_gpu(int index);
/// Under MPS, these are only the SMs that this process may use.
int multiprocessor_count(int index);
/// CUDA must have started. It is false with a driver before CUDA 12.3, which cannot tell.
bool is_mps_client(int index);
/// Returns 90 for sm_90.
int compute_capability(int index);
/// Makes it the calling thread's GPU, and loads commroof's kernels on it.
void use_gpu(int index);
/// Returns the free memory of the calling thread's GPU.
Bytes free_memory();
/// Runs a kernel on the GPU to prove that it works, and returns its free memory.
Bytes try_gpu(int index);

using NcclComm = std::unique_ptr<ncclComm, nccl::Status (*)(nccl::Comm)>;

/// What the NCCL backend of one thread is made from. The lists have an entry for each local rank.
struct NcclSetup {
  const NcclLibrary& library;
  Registration registration;
  bool barrier_uses_send_recv;      ///< Otherwise the barrier on the GPUs is an all-reduce.
  bench::LocalRanks barrier_ranks;  ///< The thread's ranks in the barrier's communicator.
  std::vector<NcclComm> comms{};
  /// A second communicator, over all groups of a split job. If this is empty, each group has its own barrier.
  std::vector<NcclComm> world_comms{};
};

std::unique_ptr<bench::Backend> open_nccl_backend(const RankLayout& layout, int thread, NcclSetup&& setup);
std::unique_ptr<bench::Backend> open_kernel_backend(const RankLayout& layout, bootstrap::RankGroup& threads,
                                                    int thread, const KernelSettings& settings);

}  // namespace commroof::backends
