#pragma once

// Everything that needs CUDA, behind a header that does not. Without a toolkit, no_cuda.cpp defines these.

#include <memory>

#include "backends/nccl_library.hpp"
#include "backends/own_kernel.hpp"
#include "bench/backend.hpp"
#include "bootstrap/group.hpp"
#include "protocol/record.hpp"

namespace commroof::backends {

/// Throws MeasurementError with the reason if CUDA offers no GPU.
std::vector<VisibleGpu> list_gpus();
/// Runs a kernel on the GPU to prove that it works, and gives its free memory.
Bytes try_gpu(int index);
int multiprocessor_count(int index);
/// 90 for sm_90.
int compute_capability(int index);

/// One rank's end of a communicator.
struct Connection {
  int gpu = 0;
  std::unique_ptr<ncclComm, nccl::Status (*)(nccl::Comm)> comm;
};

/// Collective over the communicator. The seat's members take the GPUs in order.
std::vector<Connection> connect(const NcclLibrary& library, const nccl::UniqueId& id, const bench::Seat& seat,
                                std::span<const int> gpus);

/// How NCCL lines the ranks up.
struct LineUp {
  bool by_transfers = false;  ///< In place of an all-reduce.
  /// A second communicator, over all groups of a split job. If empty, each group lines up alone.
  std::vector<Connection> whole_job{};
  bench::Seat seat{};  ///< In the communicator that lines up.
};

/// The backend belongs to the calling thread.
std::unique_ptr<bench::Backend> open_nccl_backend(const NcclLibrary& library, const bench::Seat& seat,
                                                  std::vector<Connection> connections,
                                                  Registration registration, LineUp line_up);

struct KernelSeat {
  bench::Seat seat;
  std::vector<int> gpus;       ///< Of its members.
  bootstrap::Group* threads;   ///< All of the job's.
  std::vector<int> job_ranks;  ///< Of each rank of the communicator, as the whole job counts.
};

/// Collective over the whole job. The backend belongs to the calling thread.
std::unique_ptr<bench::Backend> open_kernel_backend(const KernelSeat& seat, const KernelSettings& settings);

}  // namespace commroof::backends
