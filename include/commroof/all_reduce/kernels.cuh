// The kernels, and the table through which the host finds them.
#pragma once

#include "commroof/all_reduce/algorithms.cuh"

namespace commroof::kernel::detail {

/// Two blocks fit on an SM, so the next call's can wait beside this one's without keeping out a peer's.
template <class T, int MostRanks, int Shots, unsigned Threads>
__global__ void __launch_bounds__(Threads, 2)
    packet_kernel(const __grid_constant__ Message message, const __grid_constant__ Team team) {
  sum_by_packets<T, MostRanks, Shots>(team, message);
}

template <class T, int MostRanks>
__global__ void __launch_bounds__(kMaxThreads, 1)
    direct_kernel(const __grid_constant__ SharedMessage message, const __grid_constant__ Team team) {
  sum_directly<T, MostRanks>(team, message);
}

// These two are templates only so that several source files may include them.
template <int = 0>
__global__ void reset_kernel(Mailbox* mailbox, std::uint32_t flag) {
  reset(*mailbox, (blockIdx.x * blockDim.x) + threadIdx.x, flag);
}

template <int = 0>
__global__ void greet_kernel(const __grid_constant__ Team team, std::uint32_t secret) {
  Greetings& theirs = team.of[threadIdx.x]->greetings;
  ptx::store_relaxed(&theirs.received[team.rank], secret + static_cast<std::uint32_t>(team.rank));
  team.own->greetings.fetched[threadIdx.x] = ptx::load_relaxed(&theirs.received[threadIdx.x]);
}

template <class Function>
const void* address_of(Function* kernel) {
  return reinterpret_cast<const void*>(kernel);
}

template <class T, int MostRanks>
std::array<const void*, 3> kernels_of() {
  return {address_of(packet_kernel<T, MostRanks, 1, most_threads(Algorithm::one_shot, MostRanks)>),
          address_of(packet_kernel<T, MostRanks, 2, most_threads(Algorithm::two_shot, MostRanks)>),
          address_of(direct_kernel<T, MostRanks>)};
}

template <int MostRanks>
Kernels::ByElement kernels_for() {
  return {kernels_of<float, MostRanks>(), kernels_of<__half, MostRanks>(),
          kernels_of<__nv_bfloat16, MostRanks>()};
}

inline Kernels all_kernels() {
  return {address_of(reset_kernel<>),
          address_of(greet_kernel<>),
          {kernels_for<2>(), kernels_for<4>(), kernels_for<kMaxRanks>()}};
}

}  // namespace commroof::kernel::detail
