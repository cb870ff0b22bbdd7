// The kernels that set a communicator up.
#pragma once

#include "commroof/communicator/reset.cuh"

namespace commroof::kernel::detail {

// These two are templates only so that several source files may include them.
template <int = 0>
__global__ void reset_kernel(Mailbox* mailbox, std::uint32_t flag) {
  reset(*mailbox, (blockIdx.x * blockDim.x) + threadIdx.x, flag);
}

template <int = 0>
__global__ void peer_test_kernel(const __grid_constant__ DeviceComm comm, std::uint32_t nonce) {
  PeerTest& theirs = comm.mailboxes[threadIdx.x]->peer_test;
  ptx::store_relaxed(&theirs.received[comm.rank], nonce + static_cast<std::uint32_t>(comm.rank));
  comm.own->peer_test.fetched[threadIdx.x] = ptx::load_relaxed(&theirs.received[threadIdx.x]);
}

template <class Function>
const void* address_of(Function* kernel) {
  return reinterpret_cast<const void*>(kernel);
}

inline SetupKernels setup_kernels() { return {address_of(reset_kernel<>), address_of(peer_test_kernel<>)}; }

}  // namespace commroof::kernel::detail
