// The fused operation's kernels, and how the host finds them.
#pragma once

#include "commroof/all_reduce_rmsnorm/algorithm.cuh"
#include "commroof/communicator/dispatch.hpp"
#include "commroof/communicator/kernels.cuh"

namespace commroof::kernel::detail {

/// Two blocks of `Threads` fit on an SM, so the next call's block can wait there without keeping a peer's
/// block off it. `plan_for_norm` says when they are joined into one.
template <class T, int MaxRanks, Scheme How, unsigned Threads>
__global__ void __launch_bounds__(2 * Threads, 1)
    rmsnorm_kernel(const __grid_constant__ NormMessage message, const __grid_constant__ DeviceComm comm) {
  sum_and_normalise<T, MaxRanks, How>(comm, message);
}

inline const void* find_rmsnorm_kernel(Element element, Scheme scheme, int ranks) {
  return with_variant(element, scheme, ranks, [](auto variant) -> const void* {
    using V = decltype(variant);
    if constexpr (can_normalise(ElementTraits<typename V::Type>::kElement, V::kScheme)) {
      return address_of(rmsnorm_kernel<typename V::Type, V::kMaxRanks, V::kScheme, V::kThreads>);
    } else {
      return nullptr;
    }
  });
}

}  // namespace commroof::kernel::detail
