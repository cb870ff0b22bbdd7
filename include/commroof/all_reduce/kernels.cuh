// The kernels, and the table through which the host finds them.
#pragma once

#include "commroof/all_reduce/algorithms.cuh"

namespace commroof::kernel::detail {

/// Two blocks fit on an SM, so the next call's block can wait there without keeping a peer's block off it.
template <class T, int MaxRanks, int Shots, unsigned Threads>
__global__ void __launch_bounds__(Threads, 2)
    packet_kernel(const __grid_constant__ Message message, const __grid_constant__ DeviceComm comm) {
  sum_by_packets<T, MaxRanks, Shots>(comm, message);
}

template <class T, int MaxRanks>
__global__ void __launch_bounds__(kMaxThreads, 1)
    direct_kernel(const __grid_constant__ DirectMessage message, const __grid_constant__ DeviceComm comm) {
  sum_directly<T, MaxRanks>(comm, message);
}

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

template <class T, int MaxRanks>
std::array<const void*, 3> kernels_of() {
  return {address_of(packet_kernel<T, MaxRanks, 1, max_threads(Algorithm::one_shot, MaxRanks)>),
          address_of(packet_kernel<T, MaxRanks, 2, max_threads(Algorithm::two_shot, MaxRanks)>),
          address_of(direct_kernel<T, MaxRanks>)};
}

template <int MaxRanks>
Kernels::ByElement kernels_for() {
  return {kernels_of<float, MaxRanks>(), kernels_of<__half, MaxRanks>(),
          kernels_of<__nv_bfloat16, MaxRanks>()};
}

inline Kernels all_kernels() {
  return {address_of(reset_kernel<>),
          address_of(peer_test_kernel<>),
          {kernels_for<2>(), kernels_for<4>(), kernels_for<kMostRanks>()}};
}

}  // namespace commroof::kernel::detail
