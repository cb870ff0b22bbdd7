#include "commroof/all_reduce/algorithms.cuh"
#include "kernel/stress/kernels.hpp"

namespace commroof::test {
namespace {

using kernel::Algorithm;
using kernel::Element;

/// The grid's second dimension is the rank.
template <class T, int MaxRanks, Algorithm How>
__global__ void __launch_bounds__(kernel::detail::max_threads(How, MaxRanks))
    all_ranks(const __grid_constant__ AllRanks all) {
  if constexpr (How == Algorithm::direct) {
    kernel::detail::sum_directly<T, MaxRanks>(all.comms[blockIdx.y], all.shared);
  } else {
    constexpr int kShots = How == Algorithm::one_shot ? 1 : 2;
    kernel::detail::sum_by_packets<T, MaxRanks, kShots>(all.comms[blockIdx.y], all.messages[blockIdx.y]);
  }
}

using OneGridKernel = void (*)(AllRanks);

template <class T, int MaxRanks>
OneGridKernel kernel_for(Algorithm algorithm) {
  if (algorithm == Algorithm::one_shot) return all_ranks<T, MaxRanks, Algorithm::one_shot>;
  if (algorithm == Algorithm::two_shot) return all_ranks<T, MaxRanks, Algorithm::two_shot>;
  return all_ranks<T, MaxRanks, Algorithm::direct>;
}

template <class T>
OneGridKernel kernel_for(Algorithm algorithm, int ranks) {
  if (ranks <= 2) return kernel_for<T, 2>(algorithm);
  return ranks <= 4 ? kernel_for<T, 4>(algorithm) : kernel_for<T, kernel::kMostRanks>(algorithm);
}

}  // namespace

void sum_in_one_grid(const kernel::Plan& plan, Element element, const AllRanks& all) {
  const int ranks = all.comms[0].ranks;
  OneGridKernel chosen = kernel_for<float>(plan.algorithm, ranks);
  if (element == Element::float16) chosen = kernel_for<__half>(plan.algorithm, ranks);
  if (element == Element::bfloat16) chosen = kernel_for<__nv_bfloat16>(plan.algorithm, ranks);
  AllRanks argument = all;
  void* address = &argument;
  kernel::detail::check(
      cudaLaunchKernel(reinterpret_cast<const void*>(chosen), dim3(plan.blocks, static_cast<unsigned>(ranks)),
                       dim3(plan.threads), &address, 0, nullptr),
      "launching all ranks");
}

}  // namespace commroof::test
