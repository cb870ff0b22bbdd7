#include "commroof/all_reduce/algorithms.cuh"
#include "commroof/all_reduce_rmsnorm/algorithm.cuh"
#include "commroof/communicator/dispatch.hpp"
#include "kernel/stress/one_grid.hpp"

namespace commroof::stress {
namespace {

namespace detail = kernel::detail;

/// The grid's second dimension is the rank.
template <class Variant, bool IsFused>
__global__ void __launch_bounds__(Variant::kThreads) all_ranks(const __grid_constant__ AllRanks all) {
  using T = typename Variant::Type;
  const detail::DeviceComm& comm = all.comms[blockIdx.y];
  if constexpr (IsFused) {
    detail::sum_and_normalise<T, Variant::kMaxRanks, Variant::kScheme>(comm, all.norm_messages[blockIdx.y]);
  } else if constexpr (Variant::kScheme == detail::Scheme::direct) {
    detail::sum_directly<T, Variant::kMaxRanks>(comm, all.shared);
  } else {
    detail::sum_by_packets<T, Variant::kMaxRanks, Variant::kScheme>(comm, all.messages[blockIdx.y]);
  }
}

}  // namespace

void sum_in_one_grid(const kernel::Plan& plan, const Sum& sum, const AllRanks& all) {
  const int ranks = all.comms[0].ranks;
  const auto chosen = detail::with_variant(sum.element, detail::scheme_of(plan), ranks, [&](auto variant) {
    using V = decltype(variant);
    constexpr bool kCanFuse =
        detail::can_normalise(detail::ElementTraits<typename V::Type>::kElement, V::kScheme);
    return sum.hidden > 0 ? &all_ranks<V, kCanFuse> : &all_ranks<V, false>;
  });
  AllRanks argument = all;
  void* address = &argument;
  kernel::detail::check(
      cudaLaunchKernel(reinterpret_cast<const void*>(chosen), dim3(plan.blocks, static_cast<unsigned>(ranks)),
                       dim3(plan.threads), &address, 0, nullptr),
      "launching all ranks");
}

}  // namespace commroof::stress
