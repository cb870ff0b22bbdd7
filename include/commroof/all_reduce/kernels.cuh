// The all-reduce's kernels, and how the host finds them.
#pragma once

#include "commroof/all_reduce/algorithms.cuh"
#include "commroof/communicator/dispatch.hpp"
#include "commroof/communicator/kernels.cuh"

namespace commroof::kernel::detail {

/// Two blocks fit on an SM, so the next call's block can wait there without keeping a peer's block off it.
template <class T, int MaxRanks, Scheme How, unsigned Threads>
__global__ void __launch_bounds__(Threads, 2)
    packet_kernel(const __grid_constant__ Message message, const __grid_constant__ DeviceComm comm) {
  sum_by_packets<T, MaxRanks, How>(comm, message);
}

template <class T, int MaxRanks>
__global__ void __launch_bounds__(kMaxThreads, 1)
    direct_kernel(const __grid_constant__ DirectMessage message, const __grid_constant__ DeviceComm comm) {
  sum_directly<T, MaxRanks>(comm, message);
}

inline const void* find_all_reduce_kernel(Element element, Scheme scheme, int ranks) {
  return with_variant(element, scheme, ranks, [](auto variant) {
    using V = decltype(variant);
    if constexpr (V::kScheme == Scheme::direct) {
      return address_of(direct_kernel<typename V::Type, V::kMaxRanks>);
    } else {
      return address_of(packet_kernel<typename V::Type, V::kMaxRanks, V::kScheme, V::kThreads>);
    }
  });
}

}  // namespace commroof::kernel::detail
